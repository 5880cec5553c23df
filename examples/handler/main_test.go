package main

import (
	"testing"

	"sluice"
)

func TestTransfersMoveBalances(t *testing.T) {
	token, nobody, first, second := sluice.Address{9}, sluice.Address{}, sluice.Address{1}, sluice.Address{2}
	l := newLedger(token, 1)
	trial, err := sluice.NewTrial(l.handler)
	if err != nil {
		t.Fatal(err)
	}
	for _, args := range [][]any{{nobody, first, 100}, {first, second, 30}, {second, second, 5}} {
		if err := trial.Emit(token, transferEvent, args...); err != nil {
			t.Fatal(err)
		}
	}
	for holder, want := range map[sluice.Address]int64{nobody: -100, first: 70, second: 30} {
		if got, _ := l.accounts.In(trial, holder); got.Balance.Int64() != want {
			t.Errorf("%s has %d; want %d", holder, &got.Balance, want)
		}
	}
}
