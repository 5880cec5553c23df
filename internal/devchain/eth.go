package devchain

import (
	"strconv"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"

	"sluice/internal/devchain/ledger"
	"sluice/internal/devchain/render"
)

type nodeMethod func(*exchange, ledger.View, params) (result, error)

var nodeMethods = map[string]nodeMethod{
	"web3_clientVersion":        simple(func(ledger.View) any { return "sluice/internal/devchain/v1" }),
	"net_version":               simple(func(v ledger.View) any { return strconv.FormatUint(v.ChainID(), 10) }),
	"eth_chainId":               simple(func(v ledger.View) any { return hexutil.Uint64(v.ChainID()) }),
	"eth_syncing":               simple(func(ledger.View) any { return false }),
	"eth_blockNumber":           simple(func(v ledger.View) any { return hexutil.Uint64(v.Head) }),
	"eth_getBlockByNumber":      (*exchange).getBlockByNumber,
	"eth_getBlockByHash":        (*exchange).getBlockByHash,
	"eth_getBlockReceipts":      (*exchange).getBlockReceipts,
	"eth_getTransactionByHash":  byTxHash((*render.Writer).Tx),
	"eth_getTransactionReceipt": byTxHash((*render.Writer).Receipt),
	"eth_getLogs":               (*exchange).getLogs,
	"eth_getCode":               (*exchange).getCode,
	"eth_call":                  (*exchange).callContract,
	"eth_subscribe":             (*exchange).subscribe,
	"eth_unsubscribe":           (*exchange).unsubscribe,
}

func simple(get func(ledger.View) any) nodeMethod {
	return func(_ *exchange, v ledger.View, _ params) (result, error) { return value(get(v)) }
}

func byTxHash(write func(*render.Writer, *ledger.Block, int)) nodeMethod {
	return func(_ *exchange, v ledger.View, p params) (result, error) {
		var hash common.Hash
		if err := p.into(1, &hash); err != nil {
			return nil, err
		}
		b, i := v.Tx(hash)
		if b == nil {
			return null, nil
		}
		return func(w *render.Writer) { write(w, b, i) }, nil
	}
}

func (x *exchange) getBlockByNumber(v ledger.View, p params) (result, error) {
	var number blockTag
	var full bool
	if err := p.into(2, &number, &full); err != nil {
		return nil, err
	}
	return x.blockResult(v.ByNumber(number.resolve(v)), full), nil
}

func (x *exchange) getBlockByHash(v ledger.View, p params) (result, error) {
	var hash common.Hash
	var full bool
	if err := p.into(2, &hash, &full); err != nil {
		return nil, err
	}
	return x.blockResult(v.ByHash(hash), full), nil
}

func (x *exchange) blockResult(b *ledger.Block, full bool) result {
	if b == nil || x.injects(NullBlock) {
		return null
	}
	return func(w *render.Writer) { w.Block(b, full) }
}

func (x *exchange) getBlockReceipts(v ledger.View, p params) (result, error) {
	var at blockRef
	if err := p.into(1, &at); err != nil {
		return nil, err
	}
	b := at.find(v)
	if b == nil || x.injects(NullBlock) {
		return null, nil
	}
	return func(w *render.Writer) { w.Array(len(b.Txs()), func(i int) { w.Receipt(b, i) }) }, nil
}
