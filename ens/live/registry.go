package live

import (
	"context"
	"math/big"

	"github.com/ethereum/go-ethereum/common"

	"sluice"
	"sluice/ens/ccip"
	"sluice/ens/index"
)

// ReadEntry calls the getters of a registry of ENSv2 for a label. It returns the zero Entry
// if the label has no owner, resolver or subregistry. A getter that reverts, as an optional
// one does in a registry that lacks it, leaves its field zero.
func ReadEntry(ctx context.Context, call ccip.Caller, registry sluice.Address, label []byte) (entry index.Entry, err error) {
	callGetter := func(method string) (result []byte) {
		var reverted bool
		if err == nil {
			result, reverted, err = call(ctx, registry, pack(method, string(label)))
		}
		if reverted {
			return nil
		}
		return result
	}
	entry.Owner = unpack[common.Address]("findOwner", callGetter("findOwner"))
	entry.Resolver = unpack[common.Address]("getResolver", callGetter("getResolver"))
	entry.Subregistry = unpack[common.Address]("getSubregistry", callGetter("getSubregistry"))
	if entry.Expiry = unpack[uint64]("findExpiry", callGetter("findExpiry")); entry == (index.Entry{}) {
		return entry, err
	}
	entry.Labelhash = index.Labelhash(label)
	tokenID := entry.Labelhash
	if id := unpack[*big.Int]("findTokenId", callGetter("findTokenId")); id != nil {
		tokenID = common.BigToHash(id)
	}
	entry.EntryKey, entry.TokenVersion = index.EntryOf(registry, tokenID), index.GetTokenVersion(tokenID)
	return entry, err
}

// ReadName calls name(node) on a resolver, without the Universal Resolver. ok is false if that reverts.
func ReadName(ctx context.Context, call ccip.Caller, resolver sluice.Address, node sluice.Hash) (name []byte, ok bool, err error) {
	result, reverted, err := call(ctx, resolver, pack("name", node))
	if err != nil || reverted {
		return nil, false, err
	}
	return unpack[[]byte]("name", result), true, nil
}
