// Package index keeps all of ENS, from 2017 to ENSv2, in tables that agree with its contracts.
//
// Everything is keyed by node, so no state waits for a label or a parent: text is
// filled in when it is learned. No label can pose as another, and no log, whoever
// emits it, stops the handler. The tables hold no clock; [View] applies one.
package index

import (
	"fmt"
	"hash/crc32"
	"strings"

	"sluice"
)

// revision is raised whenever the same logs would give other rows.
const revision = 2

// version covers the deployment too, so that an edit to it replays the stored logs.
func version(d Deployment) int {
	return int(crc32.ChecksumIEEE(fmt.Append(nil, revision, d)) >> 1)
}

// New declares the handler "ens" for a deployment.
func New(d Deployment) *Index {
	x := declareTables(sluice.NewHandler("ens", version(d)).IgnoreCodeChanges().OnChain(d.ChainID), d)
	x.followRegistry(d.OldRegistry, false)
	x.followRegistry(d.Registry, true)
	x.followRegistrar()
	x.followEarlierRegistrars()
	x.followControllers()
	x.followOtherRegistrars()
	x.followWrapper()
	x.followResolvers()
	x.followReverseRegistrars()
	if d.ETHRegistry.Address != nobody {
		start := d.ETHRegistry.Start
		if d.RootRegistry.Address != nobody {
			start = min(start, d.RootRegistry.Start)
		}
		everyone := x.Handler.Anywhere(start)
		x.followProxies(everyone, start)
		x.followV2Registries(everyone)
		x.followV2Resolvers(everyone)
	}
	return x
}

// at declares those of the contracts that the chain has, from the earliest start on. It is nil if there are none.
func (x *Index) at(contracts ...Contract) *sluice.Contract {
	var present []sluice.Address
	var start int64
	for _, c := range contracts {
		if c.Address == nobody {
			continue
		}
		if present == nil || c.Start < start {
			start = c.Start
		}
		present = append(present, c.Address)
	}
	if present == nil {
		return nil
	}
	return x.Handler.At(start, present[0], present[1:]...)
}

// An event is the one being handled.
type event struct {
	*Index
	ctx  *sluice.Context
	name string
}

// on is sluice.On for contracts that may be absent, and functions that cannot fail.
func on[E any](x *Index, from *sluice.Contract, signature string, handle func(event, E)) {
	if from == nil {
		return
	}
	x.Signatures = append(x.Signatures, signature)
	name, _, _ := strings.Cut(signature, "(")
	sluice.On(from, signature, func(ctx *sluice.Context, e E) error {
		handle(event{x, ctx, name}, e)
		return nil
	})
}

func (e event) now() uint64 { return uint64(e.ctx.Time.Unix()) }

func (e event) touch(node sluice.Hash) { e.EventDomains.Append(e.ctx, EventDomain{node, e.name}) }

// thisBlock is for an UnknownAt.
func (e event) thisBlock() *sluice.Hash { return new(e.ctx.BlockHash) }
