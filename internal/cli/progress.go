package cli

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"sluice/internal/engine"
)

const (
	redrawInterval = 200 * time.Millisecond
	// Without a terminal, progress is logged at first this often, then ever less, down to the second.
	firstLogInterval, lastLogInterval = time.Second, time.Minute
	rateWindow                        = 10 * time.Second
	// A chain that has caught up is shown as such while within this many blocks of the head.
	followingWithin = 32
)

// A reading is one look at some work.
type reading struct {
	left, rows int64  // blocks still to do, and rows written so far
	text       string // what is going on
}

// A meter turns readings into a rate and the time left.
type meter struct {
	samples []sample // of the last rateWindow
}

type sample struct {
	reading
	at time.Time
}

func (m *meter) describe(r reading, now time.Time) string {
	m.samples = append(m.samples, sample{r, now})
	for len(m.samples) > 2 && now.Sub(m.samples[0].at) > rateWindow {
		m.samples = m.samples[1:]
	}
	first := m.samples[0]
	elapsed, done := now.Sub(first.at).Seconds(), float64(first.left-r.left)
	if r.left == 0 || done <= 0 {
		return r.text
	}
	rate := fmt.Sprintf("%s blocks/s", commas(int64(done/elapsed)))
	if r.rows > first.rows {
		rate = fmt.Sprintf("%s rows/s", commas(int64(float64(r.rows-first.rows)/elapsed)))
	}
	timeLeft := time.Duration(float64(r.left) / done * elapsed * float64(time.Second))
	return fmt.Sprintf("%s, %s, %s left", r.text, rate, max(timeLeft, time.Second).Round(time.Second))
}

// A gauge is a line of the display.
type gauge struct {
	name string
	read func() reading
}

// display shows gauges until ctx ends: as bars to a person, else as log lines.
func (a *app) display(ctx context.Context, gauges []gauge) {
	var bars *mpb.Progress
	if a.drawsBars() {
		var lower func()
		bars, lower = a.screen.raise()
		defer lower()
	}
	var shown sync.WaitGroup
	for _, g := range gauges {
		show := logLines(a.log.With("chain", g.name))
		if bars != nil {
			show = drawBar(bars, g.name)
		}
		shown.Go(func() {
			var m meter
			for ticks := time.Tick(redrawInterval); ctx.Err() == nil; {
				select {
				case <-ctx.Done():
					if bars != nil { // The echo of Ctrl-C has moved the cursor.
						fmt.Fprint(a.screen.file, "\r")
					}
				case <-ticks:
				}
				r := g.read()
				show(r, m.describe(r, time.Now()), ctx.Err() != nil)
			}
		})
	}
	shown.Wait()
}

type showFunc func(r reading, text string, last bool)

func drawBar(bars *mpb.Progress, name string) showFunc {
	var caption atomic.Value
	caption.Store("")
	bar := bars.New(0, mpb.BarStyle().Lbound("").Filler("━").Tip("━").Padding("·").Rbound(""),
		mpb.PrependDecorators(decor.Name(name, decor.WCSyncSpaceR)),
		mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return caption.Load().(string) })))
	var most int64
	return func(r reading, text string, last bool) {
		if most = max(most, r.left); r.left == 0 {
			most = 0
		}
		caption.Store(text)
		bar.SetTotal(most+1, false)
		bar.SetCurrent(most + 1 - r.left)
		if last {
			bar.Abort(false)
			bar.Wait()
		}
	}
}

func logLines(log *slog.Logger) showFunc {
	var logged string
	var wasDone bool
	interval, next := firstLogInterval, time.Now().Add(firstLogInterval)
	return func(r reading, text string, last bool) {
		if done := r.left == 0; text != logged && (last || done && !wasDone || time.Now().After(next)) {
			log.Info(text)
			logged, wasDone, interval = text, done, min(interval*5/4, lastLogInterval)
			if done {
				interval = lastLogInterval
			}
			next = time.Now().Add(interval)
		}
	}
}

func (a *app) showProgress(ctx context.Context, engines []*engine.Engine) {
	var gauges []gauge
	for _, e := range engines {
		var caughtUp bool
		gauges = append(gauges, gauge{e.Chain.Name, func() reading {
			p := e.Progress()
			caughtUp = p.Known && (p.Left == 0 || caughtUp && p.Left <= followingWithin)
			return readEngine(p, caughtUp)
		}})
	}
	a.display(ctx, gauges)
}

func readEngine(p engine.Progress, caughtUp bool) reading {
	switch {
	case !p.Known:
		return reading{left: 1, text: "waiting for the node or the lease"}
	case !caughtUp:
		return reading{p.Left, p.Rows, fmt.Sprintf("block %s of %s", commas(max(p.Block, 0)), commas(p.Target))}
	case p.Unchecked > 2*followingWithin:
		return reading{p.Unchecked, 0, fmt.Sprintf("at block %s, checking %s", commas(p.Block), plural(p.Unchecked, "block"))}
	}
	return reading{text: fmt.Sprintf("caught up at block %s, %s written", commas(p.Block), plural(p.Rows, "row"))}
}

func commas(n int64) string { return humanize.Comma(n) }

func plural(n int64, noun string) string {
	return commas(n) + " " + english.PluralWord(int(n), noun, "")
}
