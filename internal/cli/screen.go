package cli

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/lmittmann/tint"
	"github.com/vbauerster/mpb/v8"
	"golang.org/x/term"
)

// screen is stderr. While progress bars are up, what is written goes above them.
type screen struct {
	file *os.File

	mu   sync.Mutex
	bars *mpb.Progress
}

func newScreen(file *os.File) *screen { return &screen{file: file} }

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

func (s *screen) Write(line []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var out io.Writer = s.file
	if s.bars != nil {
		out = s.bars
	}
	return out.Write(line)
}

// raise starts a display of bars, which lasts until lower is called.
func (s *screen) raise() (bars *mpb.Progress, lower func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.bars = mpb.New(mpb.WithOutput(s.file), mpb.WithWidth(24))
	return s.bars, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.bars.Shutdown()
		s.bars = nil
	}
}

// drawsBars reports whether a person is watching.
func (a *app) drawsBars() bool {
	return a.logFormat == "text" && isTerminal(a.screen.file) && os.Getenv("TERM") != "dumb"
}

func (a *app) startLogging() error {
	var level slog.Level
	if level.UnmarshalText([]byte(a.logLevel)) != nil {
		return fmt.Errorf("unknown --log-level %q; use debug, info, warn or error", a.logLevel)
	}
	switch a.logFormat {
	case "json":
		a.log = slog.New(slog.NewJSONHandler(a.screen, &slog.HandlerOptions{Level: level}))
	case "text":
		options := &tint.Options{Level: level, TimeFormat: time.RFC3339, NoColor: true}
		if a.drawsBars() {
			options.TimeFormat, options.NoColor = time.TimeOnly, os.Getenv("NO_COLOR") != ""
		}
		a.log = slog.New(tint.NewTextHandler(a.screen, options))
	default:
		return fmt.Errorf("unknown --log-format %q; use text or json", a.logFormat)
	}
	return nil
}
