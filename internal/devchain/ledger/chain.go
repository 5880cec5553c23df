package ledger

import (
	"encoding/binary"
	"sync"

	"github.com/ethereum/go-ethereum/common"
)

// Chain is the canonical chain and every block that was ever on it. Blocks
// never change, so they may be used after the View that found them has ended.
type Chain struct {
	ID uint64

	mu        sync.RWMutex
	canonical []*Block
	byHash    map[uint64]*Block
	byTx      map[uint64]txPlace          // may be stale after a reorg; checked on use
	byAddress map[common.Address][]uint32 // canonical blocks where an address logs or is created
}

type txPlace struct{ block, index uint32 }

// New indexes blocks, which start at genesis.
func New(id uint64, blocks []*Block) *Chain {
	txs := 0
	for _, b := range blocks {
		txs += len(b.Txs())
	}
	c := &Chain{
		ID:        id,
		byHash:    make(map[uint64]*Block, len(blocks)),
		byTx:      make(map[uint64]txPlace, txs),
		byAddress: map[common.Address][]uint32{},
	}
	c.Replace(0, blocks)
	return c
}

// Replace drops the last depth blocks and appends blocks, in one step.
func (c *Chain) Replace(depth uint64, blocks []*Block) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for range depth {
		c.pop()
	}
	for _, b := range blocks {
		c.push(b)
	}
}

// Read runs fn on a view of the chain whose head is lag blocks behind.
func (c *Chain) Read(lag uint64, fn func(View)) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	head := uint64(len(c.canonical) - 1)
	fn(View{chain: c, Head: head - min(lag, head), Lagging: lag > 0})
}

func (c *Chain) push(b *Block) {
	n := uint32(b.Number)
	c.canonical = append(c.canonical, b)
	c.byHash[shortKey(b.Hash)] = b
	txs := b.Txs()
	for i := range txs {
		c.byTx[shortKey(txs[i].Hash)] = txPlace{n, uint32(i)}
	}
	eachAddress(b, func(a common.Address) {
		if list := c.byAddress[a]; len(list) == 0 || list[len(list)-1] != n {
			c.byAddress[a] = append(list, n)
		}
	})
}

func (c *Chain) pop() {
	b := c.canonical[len(c.canonical)-1]
	c.canonical = c.canonical[:b.Number]
	eachAddress(b, func(a common.Address) {
		if list := c.byAddress[a]; len(list) > 0 && uint64(list[len(list)-1]) == b.Number {
			c.byAddress[a] = list[:len(list)-1]
		}
	})
}

// eachAddress visits the contracts active in b, some more than once.
func eachAddress(b *Block, visit func(common.Address)) {
	for _, a := range b.Created() {
		visit(a)
	}
	logs := b.Logs()
	for i := range logs {
		if i == 0 || logs[i].Address != logs[i-1].Address {
			visit(logs[i].Address)
		}
	}
}

// shortKey keeps the hash indexes small; lookups compare the full hash.
func shortKey(h common.Hash) uint64 { return binary.LittleEndian.Uint64(h[:]) }
