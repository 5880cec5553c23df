package feed

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"sluice/internal/store"
)

// A course gives a feed's status so many seconds after it began.
type course struct {
	began time.Time
	at    func(seconds int64) (delivered, through int64, problem string)
}

func (c course) Feeds(context.Context) ([]store.FeedStatus, error) {
	delivered, through, problem := c.at(int64(time.Since(c.began).Seconds()))
	return []store.FeedStatus{{
		Name: "sent", Delivered: delivered, Problem: problem,
		Chains: []store.FeedProgress{{Through: through, Lag: 100 - through}},
	}}, nil
}

func TestDrainWaitsOnlyWhileAFeedMoves(t *testing.T) {
	for _, tc := range []struct {
		name    string
		at      func(int64) (int64, int64, string)
		seconds int
		words   string
	}{
		{"a slow consumer", func(s int64) (int64, int64, string) { return s / 35, s / 200 * 100, "" }, 200, "<nil>"},
		{"blocks without rows", func(s int64) (int64, int64, string) { return 0, s, "" }, 100, "<nil>"},
		{"a consumer that fails", func(int64) (int64, int64, string) { return 0, 0, "503" }, 30, "503"},
		{"a sender that says nothing", func(int64) (int64, int64, string) { return 0, 0, "" }, 60, "has not moved"},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			err := Drain(t.Context(), course{began, tc.at})
			if took := int(time.Since(began).Seconds()); took != tc.seconds || !strings.Contains(fmt.Sprint(err), tc.words) {
				t.Errorf("%s: %v after %d s; want %q after %d", tc.name, err, took, tc.words, tc.seconds)
			}
		})
	}
}

func TestAnUnwindThatIsSentAgainKeepsItsIDInAHigherRound(t *testing.T) {
	const stored = 1 << 52 // by an instance whose clock is ahead
	s := sender{Feed: &store.Feed{Position: store.Position{Round: stored}}}
	var sent [2]struct {
		ID    string
		Round int64
	}
	for i := range sent {
		if err := json.Unmarshal(s.enveloper()(nil, &message{mark: &store.Mark{Next: 5}}), &sent[i]); err != nil {
			t.Fatal(err)
		}
	}
	if sent[0].ID != sent[1].ID || sent[0].Round <= stored || sent[1].Round <= sent[0].Round {
		t.Errorf("got %+v", sent)
	}
}

func TestAClientThatLeavesIsNoCauseForAWarning(t *testing.T) {
	db, err := store.Open("postgres:///unused?host="+t.TempDir(), "sluice", 1)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	var logged strings.Builder
	hub := NewHub(db, slog.New(slog.NewTextHandler(&logged, nil)))
	ctx, leave := context.WithCancel(t.Context())
	leave()
	for range 30 {
		if _, _, err := hub.page(ctx, pageKey{}, reading{}, store.Position{}); err == nil || logged.Len() > 0 {
			t.Fatalf("got %v, and the log has %q", err, &logged)
		}
	}
}
