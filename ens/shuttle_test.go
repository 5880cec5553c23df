package ens

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestFetchesShareStatementsAndEachGetsItsOwnRows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s shuttle
		var statements atomic.Int64
		echo := func(ctx context.Context, keys [][]byte) ([][]byte, error) {
			statements.Add(1)
			time.Sleep(time.Millisecond)
			return append(slices.Clone(keys), []byte("stamp")), ctx.Err()
		}
		gone, leave := context.WithCancel(t.Context())
		leave()
		if _, err := s.fetch(gone, [][]byte{{0}}, echo); !errors.Is(err, context.Canceled) {
			t.Errorf("a request that has left gets %v", err)
		}
		var requests sync.WaitGroup
		for i := range 100 {
			requests.Go(func() {
				found, err := s.fetch(t.Context(), [][]byte{fmt.Append(nil, "a", i), fmt.Append(nil, "b", i)}, echo)
				if got, want := fmt.Sprintf("%s", found), fmt.Sprintf("[a%d b%[1]d stamp]", i); got != want || err != nil {
					t.Errorf("got %s, %v; want %s", got, err, want)
				}
			})
		}
		if requests.Wait(); statements.Load() != maxTrips+1 {
			t.Errorf("they took %d statements", statements.Load())
		}
	})
}
