// Command balances is sluice with a handler that keeps an ERC-20 token's balances.
package main

import (
	"cmp"
	"log"
	"math/big"
	"os"
	"strconv"

	"sluice"
)

const transferEvent = "Transfer(address indexed from, address indexed to, uint256 value)"

type transfer struct {
	From, To sluice.Address
	Value    big.Int
}

// An account is a row of the table balances. The zero address's is minus the supply.
type account struct {
	Holder  sluice.Address
	Balance big.Int
}

type ledger struct {
	handler  *sluice.Handler
	accounts *sluice.Table[sluice.Address, account]
}

func newLedger(token sluice.Address, start int64) *ledger {
	h := sluice.NewHandler("ledger", 1)
	l := &ledger{h, sluice.NewTable[sluice.Address, account](h, "balances", sluice.Route("/balances"))}
	sluice.On(h.At(start, token), transferEvent, l.onTransfer)
	return l
}

func (l *ledger) onTransfer(c *sluice.Context, e transfer) error {
	from, _ := l.accounts.Get(c, e.From)
	from.Balance.Sub(&from.Balance, &e.Value)
	l.accounts.Put(c, from)

	to, _ := l.accounts.Get(c, e.To)
	to.Balance.Add(&to.Balance, &e.Value)
	l.accounts.Put(c, to)
	return nil
}

func main() {
	var token sluice.Address
	if err := token.UnmarshalText([]byte(os.Getenv("TOKEN"))); err != nil || token == (sluice.Address{}) {
		log.Fatal("set TOKEN to the token's address")
	}
	start, err := strconv.ParseInt(cmp.Or(os.Getenv("START"), "1"), 10, 64)
	if err != nil {
		log.Fatal("set START to the number of the block in which the token was deployed")
	}
	sluice.Main(newLedger(token, start).handler)
}
