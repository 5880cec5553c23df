//go:build unix

package main

import (
	"fmt"
	"math/big"
	"slices"
	"testing"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/core/types"

	"sluice/internal/anviltest"
)

type uniswap struct {
	*market
	factory anviltest.Deployed
	pair    anviltest.Contract
	coins   []anviltest.Deployed // by address, as in a pair
}

func TestExampleUniswap(t *testing.T) {
	u := &uniswap{market: newMarket(t), pair: anviltest.UniswapV2(t, "Pair")}
	u.factory = u.Deploy(anviltest.UniswapV2(t, "Factory"), u.Accounts[0])
	for _, symbol := range []string{"ONE", "TWO", "THREE", "FOUR"} {
		u.coins = append(u.coins, u.Deploy(compiled(t, "Coin"), symbol))
	}
	slices.SortFunc(u.coins, func(a, b anviltest.Deployed) int { return a.Address.Cmp(b.Address) })
	u.open(t, "uniswap", "FACTORY="+u.factory.Address.Hex())
	u.trade(u.act, func() string {
		pairs, candles := u.expected()
		return u.serves("/pairs?limit=2", "pair symbol0 symbol1 decimals0 reserve0 reserve1", pairs) + u.differs(`
			select concat_ws(' ', sluice.hex(pair), extract(epoch from hour)::bigint, round(open, 9), round(high, 9), round(low, 9), round(close, 9), volume0, swaps)
			from sluice.candles order by pair, hour`, candles...)
	})
	u.holds("select (count(distinct hour) > 1 and bool_or(open <> close))::text from sluice.candles", "true")
}

// act swaps between two coins, after creating and funding their pair if need be.
func (u *uniswap) act() {
	trader, chosen := u.Accounts[0], slices.Sorted(slices.Values(u.Perm(len(u.coins))[:2]))
	coins := []anviltest.Deployed{u.coins[chosen[0]], u.coins[chosen[1]]}
	find := func() anviltest.Deployed {
		return anviltest.Deployed{Contract: u.pair, Address: u.Read(u.factory, "getPair", coins[0].Address, coins[1].Address)[0].(common.Address)}
	}
	if find().Address == (common.Address{}) {
		u.Send(trader, u.factory, "createPair", coins[0].Address, coins[1].Address)
	}
	pair := find()
	if u.number(pair, "totalSupply").Sign() == 0 {
		for _, coin := range coins {
			u.Send(trader, coin, "transfer", pair.Address, big.NewInt(1e18+u.Int64N(5e18)))
		}
		u.Send(trader, pair, "mint", trader)
	}

	// Adding at least a sixth of one reserve pays for an eighth of the other.
	reserves, in, out := u.Read(pair, "getReserves"), u.IntN(2), []*big.Int{new(big.Int), new(big.Int)}
	out[1-in].Div(reserves[1-in].(*big.Int), big.NewInt(8))
	u.Send(trader, coins[in], "transfer", pair.Address, u.partOf(reserves[in].(*big.Int)))
	u.Call(nil, "evm_increaseTime", u.IntN(600))
	u.Send(trader, pair, "swap", out[0], out[1], u.someone(), []byte{})
}

// expected asks the contracts for each pair, and works out the candles from the node's logs.
func (u *uniswap) expected() (pairs, candles []string) {
	for i := range u.number(u.factory, "allPairsLength").Int64() {
		pair := anviltest.Deployed{Contract: u.pair, Address: u.Read(u.factory, "allPairs", big.NewInt(i))[0].(common.Address)}
		ask := func(token, method string) any {
			return u.Read(anviltest.Deployed{Contract: u.coins[0].Contract, Address: u.Read(pair, token)[0].(common.Address)}, method)[0]
		}
		reserves := u.Read(pair, "getReserves")
		if reserves[0].(*big.Int).Sign() == 0 { // There has been no Sync.
			reserves = []any{nil, nil}
		}
		pairs = append(pairs, fmt.Sprintf("%s %v %v %v %v %v",
			hexOf(pair.Address), ask("token0", "symbol"), ask("token1", "symbol"), ask("token0", "decimals"), reserves[0], reserves[1]))
		candles = append(candles, u.candles(pair)...)
	}
	slices.Sort(candles)
	return pairs, candles
}

func (u *uniswap) candles(pair anviltest.Deployed) (candles []string) {
	var swaps []types.Log
	u.Call(&swaps, "eth_getLogs", map[string]any{"fromBlock": "0x0", "address": pair.Address, "topics": []common.Hash{pair.ABI.Events["Swap"].ID}})
	prices, volumes := map[uint64][]*big.Rat{}, map[uint64]*big.Int{}
	for _, swap := range swaps {
		var header types.Header
		u.Call(&header, "eth_getBlockByNumber", hexutil.Uint64(swap.BlockNumber), false)
		hour, amounts := header.Time/3600*3600, must(pair.ABI.Unpack("Swap", swap.Data))
		moved := func(token int) *big.Int {
			return new(big.Int).Add(amounts[token].(*big.Int), amounts[2+token].(*big.Int))
		}
		if volumes[hour] == nil {
			volumes[hour] = new(big.Int)
		}
		volumes[hour].Add(volumes[hour], moved(0))
		prices[hour] = append(prices[hour], new(big.Rat).SetFrac(moved(1), moved(0)))
	}
	for hour, p := range prices {
		candles = append(candles, fmt.Sprintf("%s %d %s %s %s %s %s %d", hexOf(pair.Address), hour, p[0].FloatString(9),
			slices.MaxFunc(p, (*big.Rat).Cmp).FloatString(9), slices.MinFunc(p, (*big.Rat).Cmp).FloatString(9), p[len(p)-1].FloatString(9), volumes[hour], len(p)))
	}
	return candles
}
