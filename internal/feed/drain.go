package feed

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sluice/internal/pause"
	"sluice/internal/store"
)

const (
	failingPatience = 30 * time.Second
	// A sender that is well records some progress, or a problem, within this time.
	silentPatience = 2 * sendTimeout
)

// Progress tells how far the feeds have got.
type Progress interface {
	Feeds(context.Context) ([]store.FeedStatus, error)
}

// Drain waits until the feeds have nothing left to send, whichever instance sends
// them. It gives up once all that are left have got nowhere for a while.
func Drain(ctx context.Context, db Progress) error {
	for moves := (lastMoves{}); ; {
		feeds, err := db.Feeds(ctx)
		if err != nil {
			return err
		}
		var stalled []error
		var hope bool
		for _, f := range feeds {
			switch still := moves.since(f); {
			case !f.Lags():
			case f.Problem != "" && still > failingPatience:
				stalled = append(stalled, fmt.Errorf("feed %s has rows left to send: %s", f.Name, f.Problem))
			case still > silentPatience:
				stalled = append(stalled, fmt.Errorf("feed %s has rows left to send, and has not moved for %.0f s; "+
					"see the log of the instance that sends it", f.Name, silentPatience.Seconds()))
			default:
				hope = true
			}
		}
		if !hope || !pause.For(ctx, feedInterval) {
			return errors.Join(append(stalled, ctx.Err())...)
		}
	}
}

// lastMoves has, by feed, how far it has got and when it got there.
type lastMoves map[string]move

type move struct {
	messages, blocks int64
	at               time.Time
}

// since returns how long f has stood still with rows to send.
func (l lastMoves) since(f store.FeedStatus) time.Duration {
	now := move{messages: f.Delivered, at: time.Now()}
	for _, c := range f.Chains {
		now.blocks += c.Through
	}
	if last, seen := l[f.Name]; seen && f.Lags() && last.messages == now.messages && last.blocks == now.blocks {
		return now.at.Sub(last.at)
	}
	l[f.Name] = now
	return 0
}
