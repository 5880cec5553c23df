package devchain

import (
	"maps"
	"sync"
	"time"
)

// Stats counts what a node was asked, refused calls included. Control calls are
// never counted, and CPUSeconds is the whole process's.
type Stats struct {
	Calls            map[string]int `json:"calls"`
	TotalCalls       int            `json:"totalCalls"`
	HTTPRequests     int            `json:"httpRequests"`
	SocketMessages   int            `json:"wsMessages"`
	BytesSent        int            `json:"bytesSent"`
	LogsSent         int            `json:"logsSent"`
	HTTP429          int            `json:"http429"`
	RateLimitedCalls int            `json:"rateLimitedCalls"`
	Refusals         map[string]int `json:"refusals"`
	Faults           map[Fault]int  `json:"faults"`
	CPUSeconds       float64        `json:"cpuSeconds"`
}

type stats struct {
	mu         sync.Mutex
	counters   Stats
	cpuAtReset time.Duration
}

func (s *stats) update(change func(*Stats)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.counters)
}

func (s *stats) countCalls(m message) {
	s.update(func(c *Stats) {
		for i := range m.calls {
			if !m.calls[i].isControl() {
				c.Calls[m.calls[i].Method]++
				c.TotalCalls++
			}
		}
	})
}

// Stats returns the counts since the last reset, and resets them if asked.
func (n *Node) Stats(reset bool) Stats { return n.stats.take(reset) }

// take returns the counters since the last reset.
func (s *stats) take(reset bool) Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	c, cpu := s.counters, cpuTime()
	c.Calls, c.Refusals, c.Faults = maps.Clone(c.Calls), maps.Clone(c.Refusals), maps.Clone(c.Faults)
	c.CPUSeconds = (cpu - s.cpuAtReset).Seconds()
	if reset {
		s.cpuAtReset = cpu
		s.counters = Stats{Calls: map[string]int{}, Refusals: map[string]int{}, Faults: map[Fault]int{}}
	}
	return c
}
