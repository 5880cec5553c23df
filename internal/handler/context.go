package handler

import (
	"time"

	"sluice/internal/chain"
	"sluice/internal/table"
)

// Context says where the event being handled is, and is the way to its tables
// and calls. It is valid only until the function that was given it returns, and
// only on that goroutine.
type Context struct {
	ChainID   int64
	Block     int64
	BlockHash chain.Hash
	Time      time.Time // of the block, in UTC
	TxHash    chain.Hash
	TxIndex   int64
	LogIndex  int64
	Address   chain.Address // that emitted the event

	pass *pass
	rows table.Rows
}

func (c *Context) scratch() *table.Rows {
	c.rows.Reset()
	return &c.rows
}
