package proxy

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"sluice/internal/store"
)

// A conduct is a node's status at each second of a simulation; nil when it gives none.
type conduct func(second int64) *store.Status

func statusAt(block int64) *store.Status {
	return &store.Status{
		Chains: []store.ChainStatus{{Name: "mainnet", ID: 1, Head: block, Indexed: block}},
		Tables: []store.TableStatus{{Name: "transfers", ChainID: 1, Indexed: block, Ready: true}},
	}
}

// honest follows a chain with a block every 12 s, whose slots 20 and 21 are missed.
func honest(second int64) *store.Status {
	slot := second / 12
	return statusAt(1000 + slot - min(max(slot-19, 0), 2))
}

func fast(second int64) *store.Status { return statusAt(1000 + 4*second) }
func idle(int64) *store.Status        { return statusAt(1000) }
func gone(int64) *store.Status        { return nil }

// finalized follows a tag that moves once in 384 s.
func finalized(second int64) *store.Status { return statusAt(1000 + second/384*32) }

func (c conduct) then(from int64, next conduct) conduct {
	return func(second int64) *store.Status {
		if second < from {
			return c(second)
		}
		return next(second)
	}
}

func (c conduct) stallsAt(from int64) conduct {
	return func(second int64) *store.Status { return c(min(second, from)) }
}

func (c conduct) late(by int64) conduct {
	return func(second int64) *store.Status { return c(max(second-by, 0)) }
}

func (c conduct) but(change func(*store.Status)) conduct {
	return func(second int64) *store.Status {
		s := c(second)
		change(s)
		return s
	}
}

func (c conduct) plus(blocks int64) conduct {
	return c.but(func(s *store.Status) { s.Chains[0].Indexed += blocks })
}

// withBase adds a second chain.
func (c conduct) withBase(base conduct) conduct {
	return func(second int64) *store.Status {
		s := c(second)
		s.Chains = append(s.Chains, store.ChainStatus{ID: 8453, Indexed: base(second).Chains[0].Indexed})
		return s
	}
}

// simulate gives each change in the nodes' states, as "second: states". Nodes with the same letter share a database.
func simulate(nodes []conduct, databases string, seconds int64) string {
	f := newFleet(make([]Node, len(nodes)), 5*time.Second)
	for i, letter := range databases {
		f.nodes[i].database = string(letter)
	}
	var changes []string
	var before string
	for second := range seconds {
		now := time.Unix(1e9+second, 0)
		for i, n := range f.nodes {
			if status := nodes[i](second); status != nil {
				n.observe(*status, now)
			} else {
				n.failure = "no answer"
			}
		}
		f.judge(now)
		var states []string
		for _, n := range f.nodes {
			states = append(states, string(n.state))
		}
		if all := strings.Join(states, ", "); all != before {
			changes, before = append(changes, fmt.Sprint(second, ": ", all)), all
		}
	}
	return strings.Join(changes, "; ")
}

func TestJudge(t *testing.T) {
	honest, fast, idle, finalized := conduct(honest), conduct(fast), conduct(idle), conduct(finalized)
	unready := func(s *store.Status) { s.Tables[0].Ready = false }
	const two, three = "0: serving, serving", "0: serving, serving, serving"
	for _, tc := range []struct {
		name      string
		nodes     []conduct
		databases string
		want      string
	}{
		{name: "a node alone has nothing to lag", nodes: []conduct{honest.stallsAt(50)}, want: "0: serving"},
		{name: "a little late is in sync", nodes: []conduct{honest, honest.late(1), honest.late(4)}, want: three},
		{name: "a little late is in sync on a fast chain", nodes: []conduct{fast, fast.late(2), fast.late(4)}, want: three},
		{name: "a little late is in sync where blocks come in leaps", nodes: []conduct{finalized, finalized.late(4)}, want: two},
		{name: "the first with each block is not ahead", nodes: []conduct{honest, honest.late(8), honest.late(8)}, want: three},

		{name: "a stall shows 5 s after the first block missed", nodes: []conduct{honest, honest, honest.stallsAt(100)},
			want: three + "; 113: serving, serving, behind"},
		{name: "a node that has caught up returns", nodes: []conduct{honest, honest, honest.stallsAt(100).then(200, honest)},
			want: three + "; 113: serving, serving, behind; 200: serving, serving, serving"},
		{name: "a node that moves but lags stays out", nodes: []conduct{fast, fast, fast.late(30)},
			want: three + "; 6: serving, serving, behind"},
		{name: "a stall on one chain is a stall", nodes: []conduct{honest.withBase(fast), honest.withBase(fast), honest.withBase(fast.stallsAt(100))},
			want: three + "; 106: serving, serving, behind"},
		{name: "of two, a stall shows after twice the usual pause", nodes: []conduct{honest, honest.stallsAt(100)},
			want: two + "; 121: serving, behind"},
		{name: "of two, a stall on a fast chain shows after 5 s", nodes: []conduct{fast, fast.stallsAt(100)},
			want: two + "; 106: serving, behind"},
		{name: "of two, a stall shows on a chain that moves once", nodes: []conduct{idle.then(100, idle.plus(50)), idle},
			want: two + "; 105: serving, behind"},
		{name: "of two, one block more does not end a stall", nodes: []conduct{fast, fast.stallsAt(100).then(200, fast.stallsAt(101))},
			want: two + "; 106: serving, behind"},
		{name: "of two, nor does one now and then", nodes: []conduct{fast, fast.stallsAt(100).then(200, fast.stallsAt(101)).then(400, fast.stallsAt(102))},
			want: two + "; 106: serving, behind"},
		{name: "of two, a liar believed on an idle chain is not for ever", nodes: []conduct{idle.then(120, honest), idle.then(100, idle.plus(500))},
			want: two + "; 105: behind, serving; 180: serving, serving"},
		{name: "of two, a stall from before the start shows after a minute", nodes: []conduct{honest, idle.plus(-300)},
			want: two + "; 61: serving, behind"},
		{name: "of two, a node that names its problem is believed", nodes: []conduct{honest, idle.plus(-300).but(func(s *store.Status) { s.Chains[0].Problem = "no node" })},
			want: "0: serving, behind"},
		{name: "a node that has gone does not second a stall", nodes: []conduct{honest, honest.stallsAt(100), honest.then(100, gone)},
			want: three + "; 100: serving, serving, down; 121: serving, behind, down"},
		{name: "the last one left is still behind", nodes: []conduct{honest.then(200, gone), honest.then(200, gone), honest.stallsAt(100)},
			want: three + "; 113: serving, serving, behind; 200: down, down, behind"},
		{name: "the last of two is still behind", nodes: []conduct{honest.then(200, gone), honest.stallsAt(100)},
			want: two + "; 121: serving, behind; 200: down, behind"},
		{name: "a node that rebuilds is still a witness", nodes: []conduct{honest.then(200, idle.plus(-900).but(unready)).then(300, honest), honest.stallsAt(100)},
			want: two + "; 121: serving, behind; 200: not ready, behind; 300: serving, behind"},
		{name: "a node that comes back does not second a stall", nodes: []conduct{honest, honest.stallsAt(100), honest.then(100, gone).then(200, honest)},
			want: three + "; 100: serving, serving, down; 121: serving, behind, down; 200: serving, behind, serving"},
		{name: "two stalls at different blocks both show", nodes: []conduct{honest, honest.stallsAt(100), honest.stallsAt(200)},
			want: three + "; 113: serving, behind, serving; 217: serving, behind, behind"},

		{name: "too high from the start", nodes: []conduct{honest, honest, honest.plus(50)}, want: "0: serving, serving, ahead"},
		{name: "too high by a leap", nodes: []conduct{idle, idle, idle.then(100, idle.plus(math.MaxInt64-1000))},
			want: three + "; 100: serving, serving, ahead"},
		{name: "too high by running ahead", nodes: []conduct{honest, honest, honest.then(100, fast)},
			want: three + "; 108: serving, serving, ahead"},
		{name: "too low", nodes: []conduct{honest, honest, idle.plus(math.MinInt64)}, want: "0: serving, serving, behind"},
		{name: "one too high and one too low", nodes: []conduct{honest, honest, honest, fast.plus(9), idle.plus(-9)},
			want: "0: serving, serving, serving, ahead, behind"},
		{name: "two that agree outlast one that runs on", nodes: []conduct{idle, idle, fast}, want: three},
		{name: "nor need they end a pause in the same instant", nodes: []conduct{idle.then(120, fast), idle.then(120, fast).late(2), idle.then(100, fast.plus(500))},
			want: three + "; 122: serving, serving, ahead"},
		{name: "of two, a liar from the start pushes nobody out", nodes: []conduct{honest, fast.plus(50)}, want: two},
		{name: "of two, a later liar pushes nobody out", nodes: []conduct{honest, honest.then(100, fast)}, want: two},
		{name: "of two, a leap is not believed on an idle chain", nodes: []conduct{idle, idle.then(100, idle.plus(1e6))}, want: two},
		{name: "a false head alone changes nothing", nodes: []conduct{honest, honest.but(func(s *store.Status) { s.Chains[0].Head = 1e9 })}, want: two},
		{name: "nodes of one database are one witness", nodes: []conduct{honest, honest.plus(50), honest.plus(50)}, databases: "abb", want: three},

		{name: "a backfill is not served", nodes: []conduct{honest.but(unready).then(100, honest)}, want: "0: not ready; 100: serving"},
		{name: "nor is a node without tables", nodes: []conduct{honest.but(func(s *store.Status) { s.Tables = nil })}, want: "0: not ready"},
		{name: "a burst of blocks is given 5 s", nodes: []conduct{honest.then(100, honest.but(unready))}, want: "0: serving; 104: not ready"},
		{name: "a rebuild is not", nodes: []conduct{honest.then(100, honest.plus(-900).but(unready))}, want: "0: serving; 100: not ready"},
		{name: "another chain is unlike", nodes: []conduct{honest, honest, fast.but(func(s *store.Status) { s.Chains[0].ID, s.Tables[0].ChainID = 5, 5 })},
			want: "0: serving, serving, unlike"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if got := simulate(tc.nodes, tc.databases, 900); got != tc.want {
				t.Errorf("\n got %s\nwant %s", got, tc.want)
			}
		})
	}
}

func TestALiarThatGoesDownIsNoLastResort(t *testing.T) {
	f, now := newFleet(make([]Node, 3), 5*time.Second), time.Unix(1e9, 0)
	for i, block := range []int64{1000, 1000, 1050} {
		f.nodes[i].observe(*statusAt(block), now)
	}
	liar := f.nodes[2]
	f.judge(now)
	liar.failure = "no answer"
	if f.judge(now.Add(time.Second)); liar.state != down || liar.usable {
		t.Errorf("got %+v", liar.verdict)
	}
}
