package cli

import (
	"context"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"sluice/internal/store"
)

func newRegistry() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return registry
}

// statusCollector reads status at each scrape, so that every instance reports
// the same, whichever is indexing.
type statusCollector struct{ db *store.Store }

// Describe says nothing, so that registering does not touch the database.
func (statusCollector) Describe(chan<- *prometheus.Desc) {}

func (c statusCollector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	gauge := func(name, help string, labels prometheus.Labels, value int64) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, labels), prometheus.GaugeValue, float64(value))
	}
	status, err := c.db.Status(ctx)
	if gauge("sluice_database_up", "Whether status could be read.", nil, oneIf(err == nil)); err != nil {
		return
	}
	if status.ReplicaAge != nil {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("sluice_replica_age_seconds", "The age of the last commit that the replica has replayed.", nil, nil),
			prometheus.GaugeValue, *status.ReplicaAge)
	}
	for _, chain := range status.Chains {
		labels := prometheus.Labels{"chain": chain.Name}
		gauge("sluice_head_block", "The newest block heard of.", labels, chain.Head)
		gauge("sluice_finalized_block", "The newest final block.", labels, chain.Finalized)
		gauge("sluice_indexed_block", "The block through which every table is filled.", labels, chain.Indexed)
		gauge("sluice_verified_block", "The block through which the checks are done.", labels, chain.Verified)
		gauge("sluice_lag_blocks", "How far the slowest table is behind the head.", labels, lag(chain, status.Tables))
		gauge("sluice_distrusted_endpoints", "Endpoints that have failed a check.", labels, int64(len(chain.Distrusted)))
		gauge("sluice_problem", "Whether status names a problem.", labels, oneIf(chain.Problem != ""))
	}
	for _, t := range status.Tables {
		labels := prometheus.Labels{"table": t.Name, "chain_id": strconv.FormatInt(t.ChainID, 10)}
		gauge("sluice_table_ready", "Whether the table has caught up and has its indexes.", labels, oneIf(t.Ready))
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("sluice_table_proved_fraction", "The share of the table's blocks that is proved.", nil, labels),
			prometheus.GaugeValue, t.ProvedFraction)
	}
	feeds, err := c.db.Feeds(ctx)
	if err != nil {
		return
	}
	for _, f := range feeds {
		labels := prometheus.Labels{"feed": f.Name}
		gauge("sluice_feed_problem", "Whether the feed's last attempt failed.", labels, oneIf(f.Problem != ""))
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("sluice_feed_messages_total", "Messages that the consumer has acknowledged.", nil, labels),
			prometheus.CounterValue, float64(f.Delivered))
		for _, c := range f.Chains {
			gauge("sluice_feed_lag_blocks", "Blocks that could be sent and are not yet acknowledged.", prometheus.Labels{"feed": f.Name, "chain": c.Chain}, c.Lag)
		}
	}
}

// lag does not count the blocks past a table's end.
func lag(chain store.ChainStatus, tables []store.TableStatus) (blocks int64) {
	for _, t := range tables {
		goal := chain.Head
		if t.End != nil {
			goal = min(goal, *t.End)
		}
		if t.ChainID == chain.ID {
			blocks = max(blocks, goal-t.Indexed)
		}
	}
	return blocks
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}
