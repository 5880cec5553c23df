package engine

import (
	"errors"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"

	"sluice/internal/engine/verify"
	"sluice/internal/table"
)

// metrics counts what this process does. Where the chain stands is read from
// the database, so that every instance can report it.
type metrics struct {
	rows, unmatched, unwinds, checks *prometheus.CounterVec
	commits                          prometheus.Histogram
	undecodedWarning                 rate.Sometimes
}

func newMetrics(registry prometheus.Registerer, chainName string) *metrics {
	factory := promauto.With(prometheus.WrapRegistererWith(prometheus.Labels{"chain": chainName}, registry))
	counter := func(name, help, label string, values ...string) *prometheus.CounterVec {
		vec := factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
		for _, value := range values { // so that an alert sees the first increase
			vec.WithLabelValues(value)
		}
		return vec
	}
	return &metrics{
		rows:      counter("sluice_rows_written_total", "Rows committed, those later unwound included.", "table", table.Undecoded.Name),
		unmatched: counter("sluice_logs_unmatched_total", "Logs with an event's first topic but another number of topics.", "table"),
		unwinds:   counter("sluice_unwinds_total", "Times that stored rows were replaced.", "reason", reorg, repair),
		checks:    counter("sluice_checks_total", "Spans of stored rows set against the chain.", "outcome", "agreed", "differed", "failed"),
		commits: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "sluice_commit_seconds", Help: "Time that a commit of rows takes.",
		}),
		undecodedWarning: rate.Sometimes{Interval: time.Minute},
	}
}

func (m *metrics) wrote(rows *table.Rows, log *slog.Logger) {
	m.rows.WithLabelValues(rows.Table.Name).Add(float64(rows.Len()))
	if rows.Table == table.Undecoded && rows.Len() > 0 {
		m.undecodedWarning.Do(func() { log.Warn("some logs did not decode; the table _undecoded has each, with the reason") })
	}
}

func (m *metrics) countCheck(hasDifferences bool) {
	outcome := "agreed"
	if hasDifferences {
		outcome = "differed"
	}
	m.checks.WithLabelValues(outcome).Inc()
}

// countFetchError counts a check for which the node gave no evidence, and marks err for a retry.
func (m *metrics) countFetchError(err error) error {
	if _, isFetchError := errors.AsType[*verify.FetchError](err); !isFetchError {
		return err
	}
	m.checks.WithLabelValues("failed").Inc()
	return &nodeError{err}
}
