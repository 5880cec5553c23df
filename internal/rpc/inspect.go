package rpc

import (
	"context"
	"fmt"

	"github.com/ethereum/go-ethereum/common"
	"github.com/go-faster/jx"

	"sluice/internal/chain"
	"sluice/internal/wire"
)

// What follows is for a first look at a node, and rests on the node's word alone.

// ChainID asks the first endpoint which chain it serves. It tries once, since a person is waiting.
func (c *Client) ChainID(ctx context.Context) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	t := &try{endpoint: c.endpoints[0], urgent: true}
	id := exchange(ctx, t, nil, []ask[int64]{{method: "eth_chainId", read: wire.Quantity}})[0]
	if id.fault != nil {
		return 0, fmt.Errorf("%s: %s", t.name, id.fault.text)
	}
	return id.value, nil
}

// Code returns an account's code after a block. State that is not kept is ErrUnavailable.
func (c *Client) Code(ctx context.Context, account chain.Address, block int64) ([]byte, error) {
	return c.inspect(ctx, getCode, fmt.Sprintf(`"%#x","%#x"`, account[:], block))
}

// Storage returns the newest value of one of an account's slots.
func (c *Client) Storage(ctx context.Context, account chain.Address, slot chain.Hash) (chain.Hash, error) {
	value, err := c.inspect(ctx, "eth_getStorageAt", fmt.Sprintf(`"%#x","%s","latest"`, account[:], slot))
	return common.BytesToHash(value), err
}

func (c *Client) inspect(ctx context.Context, method, params string) ([]byte, error) {
	values, err := fetch(ctx, c, job{}, nil, 1, []ask[[]byte]{{method: method, params: params, read: func(d *jx.Decoder) ([]byte, error) {
		text, err := d.Str()
		return common.FromHex(text), err // Some nodes leave out a slot's leading zeros.
	}}})
	if err != nil {
		return nil, err
	}
	return values[0], nil
}
