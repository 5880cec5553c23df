package devchain

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/ethereum/go-ethereum/common"

	"sluice/internal/devchain/gen"
	"sluice/internal/devchain/ledger"
)

// contractCode is what every contract has: a program that reverts.
const contractCode = "0x60006000fd"

var identityPrecompile = common.Address{19: 4}

// answerTo returns the ABI-encoded answer to a call.
func answerTo(contract common.Address, input string) (answer string, ok bool) {
	if contract == gen.Resolver2020 && strings.HasPrefix(input, "0x59d1d43c") { // text(bytes32,string)
		return abiString("https://example.com"), true
	}
	if contract != gen.Token {
		return "", false
	}
	switch input {
	case "0x06fdde03": // name()
		return abiString("USD Coin"), true
	case "0x95d89b41": // symbol()
		return abiString("USDC"), true
	case "0x313ce567": // decimals()
		return fmt.Sprintf("0x%064x", 6), true
	}
	return "", false
}

var (
	errNoHeader = errors.New("header not found")
	errReverted = &rpcError{Code: 3, Message: "execution reverted", Data: "0x"}
)

func abiString(s string) string {
	return fmt.Sprintf("0x%064x%064x%x", 32, len(s), common.RightPadBytes([]byte(s), 32))
}

func (x *exchange) getCode(v ledger.View, p params) (result, error) {
	var address common.Address
	var at blockRef
	if err := p.into(1, &address, &at); err != nil {
		return nil, err
	}
	b := at.find(v)
	if b == nil {
		return nil, errNoHeader
	}
	if v.HasCode(address, b.Number) {
		return value(contractCode)
	}
	return value("0x")
}

func (x *exchange) callContract(v ledger.View, p params) (result, error) {
	var args struct {
		To          common.Address
		Input, Data string
	}
	var at blockRef
	if err := p.into(1, &args, &at, new(any), new(any)); err != nil {
		return nil, err
	}
	b := at.find(v)
	if b == nil {
		return nil, errNoHeader
	}
	if args.To == identityPrecompile {
		return value(cmp.Or(args.Input, args.Data, "0x"))
	}
	answer, ok := answerTo(args.To, cmp.Or(args.Input, args.Data))
	if !ok || !v.HasCode(args.To, b.Number) {
		return nil, errReverted
	}
	return value(answer)
}
