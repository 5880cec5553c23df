package sink

import (
	"sync"

	"sluice/internal/chain"
)

// Children is the set of contracts that factories have created on one chain.
// The factories' sinks add to it as they encode, the children's sinks read it,
// and the engine refills it from stored rows whenever it plans afresh.
type Children struct {
	Origins []Origin
	// IncludesEarlierLogs says that a child's logs from before its announcement are stored
	// too. They count once the engine has found them and called Admit.
	IncludesEarlierLogs bool

	mu      sync.RWMutex
	created map[chain.Address]int64
	order   []chain.Address // as they were learned of, or learned to be older
	// fetchLimit is the last block that may be fetched: every child announced by then is admitted.
	fetchLimit int64
}

// Origin is where stored rows name children.
type Origin struct {
	Table  string   `json:"table"` // an event's, and so also the name of its cursor
	Column string   `json:"column"`
	Path   []string `json:"path,omitempty"` // into the column, if it holds a tuple
}

// Add records that address was created in block. The earliest block counts.
func (c *Children) Add(address chain.Address, block int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known, ok := c.created[address]; ok && known <= block {
		return
	}
	if c.created == nil {
		c.created = map[chain.Address]int64{}
	}
	c.created[address], c.order = block, append(c.order, address)
}

// admitted stands for the creation block of a child whose logs count from the sink's start.
const admitted = -1

// Admit makes all the logs of addresses count.
func (c *Children) Admit(addresses []chain.Address) {
	for _, address := range addresses {
		c.Add(address, admitted)
	}
}

// ListUnadmitted returns the children announced through lastBlock that are not admitted,
// and the block of the first such announcement.
func (c *Children) ListUnadmitted(lastBlock int64) (addresses []chain.Address, firstBlock int64) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	firstBlock = chain.Forever
	for address, block := range c.created {
		if block != admitted && block <= lastBlock {
			addresses, firstBlock = append(addresses, address), min(firstBlock, block)
		}
	}
	return addresses, firstBlock
}

// GetFetchLimit returns the last block that the children's sink may be given.
func (c *Children) GetFetchLimit() int64 {
	if !c.IncludesEarlierLogs {
		return chain.Forever
	}
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.fetchLimit
}

// SetFetchLimit records that every child announced through lastBlock is admitted.
func (c *Children) SetFetchLimit(lastBlock int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fetchLimit = lastBlock
}

// Contains reports whether address is a child.
func (c *Children) Contains(address chain.Address) bool {
	return c.Emitted(&chain.Log{Address: address, BlockNumber: chain.Forever})
}

// Emitted reports whether l is a child's, from the block of its creation on unless it is admitted.
func (c *Children) Emitted(l *chain.Log) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	block, ok := c.created[l.Address]
	return ok && block <= l.BlockNumber
}

// Since returns the addresses added after the first mark of them. Its length
// is the next mark. The caller must not change it.
func (c *Children) Since(mark int) []chain.Address {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.order[mark:len(c.order):len(c.order)]
}

// Reset empties the set.
func (c *Children) Reset() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.created, c.order, c.fetchLimit = nil, nil, -1
}
