package sluice_test

import (
	"embed"
	"errors"
	"fmt"
	"log"
	"math/big"

	"sluice"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// A handler keeps the owner of each token of a collection. A program would pass
// it to [sluice.Main]; here a trial runs it in memory.
func Example() {
	const transferEvent = "Transfer(address indexed from, address indexed to, uint256 indexed tokenId)"
	type transfer struct {
		To      sluice.Address
		TokenID big.Int
	}
	type token struct {
		ID    string
		Owner sluice.Address
		Moves int32
	}
	collection, nobody := sluice.Address{19: 9}, sluice.Address{}

	h := sluice.NewHandler("collection", 1)
	tokens := sluice.NewTable[string, token](h, "tokens", sluice.Index("owner"))
	sluice.On(h.At(1, collection), transferEvent, func(c *sluice.Context, e transfer) error {
		row, _ := tokens.Get(c, e.TokenID.String())
		if e.To == nobody {
			tokens.Delete(c, row.ID)
			return nil
		}
		row.Owner, row.Moves = e.To, row.Moves+1
		tokens.Put(c, row)
		return nil
	})

	trial, err := sluice.NewTrial(h)
	check(err)
	first, second := sluice.Address{19: 1}, sluice.Address{19: 2}
	check(trial.Emit(collection, transferEvent, nobody, first, 7))
	check(trial.Emit(collection, transferEvent, first, second, 7))
	fmt.Println(tokens.In(trial, "7"))
	check(trial.Emit(collection, transferEvent, second, nobody, 7))
	_, found := tokens.In(trial, "7")
	fmt.Println(found)
	// Output:
	// {7 0x0000000000000000000000000000000000000002 2} true
	// false
}

// A factory's event adds a contract, whose events count from that block on.
func ExampleNewList() {
	const createdEvent, depositEvent = "Created(address vault)", "Deposit(uint64 amount)"
	type deposit struct {
		Vault  sluice.Address
		Amount uint64
	}
	factory, vault := sluice.Address{19: 9}, sluice.Address{19: 1}

	h := sluice.NewHandler("bank", 1)
	vaults, deposits := h.Added("vaults", 1), sluice.NewList[deposit](h, "deposits")
	sluice.On(h.At(1, factory), createdEvent, func(c *sluice.Context, e struct{ Vault sluice.Address }) error {
		vaults.Add(c, e.Vault)
		return nil
	})
	sluice.On(vaults, depositEvent, func(c *sluice.Context, e struct{ Amount uint64 }) error {
		deposits.Append(c, deposit{c.Address, e.Amount})
		return nil
	})

	trial, err := sluice.NewTrial(h)
	check(err)
	check(trial.Emit(vault, depositEvent, 10))
	trial.Block++
	check(trial.Emit(vault, depositEvent, 15))
	check(trial.Emit(factory, createdEvent, vault))
	check(trial.Emit(vault, depositEvent, 20))
	fmt.Println(deposits.In(trial))
	// Output: [{0x0000000000000000000000000000000000000001 15} {0x0000000000000000000000000000000000000001 20}]
}

// A call reads a contract at the event's block. Any contract may revert.
func ExampleNewFunction() {
	const listedEvent = "Listed(address token)"
	type token struct {
		Address  sluice.Address
		Decimals *uint8 // null if the token does not say
	}

	h := sluice.NewHandler("listing", 1)
	tokens := sluice.NewTable[sluice.Address, token](h, "tokens")
	decimals := sluice.NewFunction[struct{}, *uint8](h, "decimals() returns (uint8)")
	sluice.On(h.Anywhere(1), listedEvent, func(c *sluice.Context, e struct{ Token sluice.Address }) error {
		n, err := decimals.Call(c, e.Token, struct{}{})
		if err != nil && !errors.Is(err, sluice.ErrReverted) {
			return err
		}
		tokens.Put(c, token{e.Token, n})
		return nil
	})

	trial, err := sluice.NewTrial(h)
	check(err)
	usual, silent := sluice.Address{19: 1}, sluice.Address{19: 2}
	trial.Answer = func(to sluice.Address, _ []byte) []byte {
		if to == silent {
			return nil
		}
		return sluice.Hash{31: 18}.Bytes()
	}
	check(trial.Emit(sluice.Address{}, listedEvent, usual))
	check(trial.Emit(sluice.Address{}, listedEvent, silent))
	first, _ := tokens.In(trial, usual)
	second, _ := tokens.In(trial, silent)
	fmt.Println(*first.Decimals, second.Decimals)
	// Output: 18 <nil>
}

// A mistake in a declaration is found before any event is handled.
func ExampleNewTrial() {
	h := sluice.NewHandler("bank", 1)
	sluice.On(h.Anywhere(1), "Deposit(uint256 amount)", func(*sluice.Context, struct{ Amount uint64 }) error { return nil })
	_, err := sluice.NewTrial(h)
	fmt.Println(err)
	// Output: handler bank: Deposit(uint256 amount): the field Amount: a uint64 cannot hold every uint256; use a wider type, or *big.Int
}

//go:embed *.go go.mod
var source embed.FS

// With its source embedded, a handler is not replayed for another toolchain or architecture.
func ExampleNewHandler_fingerprintSource() {
	h := sluice.NewHandler("ledger", 1).FingerprintSource(source)
	fmt.Println(h.Name())
	// Output: ledger
}
