package rpc

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type meters struct {
	calls   *prometheus.CounterVec
	latency *prometheus.HistogramVec
}

func newMeters(chainName string, registry prometheus.Registerer) *meters {
	factory := promauto.With(prometheus.WrapRegistererWith(prometheus.Labels{"chain": chainName}, registry))
	return &meters{
		calls: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "sluice_rpc_calls_total",
			Help: "JSON-RPC calls sent, counting each call of a batch.",
		}, []string{"endpoint", "method", "outcome"}),
		latency: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: "sluice_rpc_request_duration_seconds",
			Help: "Time from sending a request to having its whole answer.",
		}, []string{"endpoint", "method"}),
	}
}

func (m *meters) count(endpoint string, calls []*call) {
	for _, c := range calls {
		outcome := "ok"
		if c.fault != nil {
			outcome = string(c.fault.kind)
		}
		m.calls.WithLabelValues(endpoint, c.method, outcome).Inc()
	}
}
