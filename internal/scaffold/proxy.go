package scaffold

import (
	"context"
	"encoding/hex"
	"errors"
	"regexp"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/crypto"

	"sluice/internal/chain"
	"sluice/internal/rpc"
)

// The slots in which proxies keep an address.
var (
	implementationSlots = []chain.Hash{
		common.HexToHash("0x360894a13ba1a3210667c828492db98dca3e2076cc3735a920a3ca505d382bbc"), // EIP-1967
		crypto.Keccak256Hash([]byte("PROXIABLE")),                                              // EIP-1822
		crypto.Keccak256Hash([]byte("org.zeppelinos.proxy.implementation")),
	}
	beaconSlot = common.HexToHash("0xa3f0ad74e5423aebfd80d3ef4346578335a9a72aeaee59ff6cb3582b35133d50") // EIP-1967
)

// cloneCode is that of EIP-1167, whose address may lack its leading zeros.
var cloneCode = regexp.MustCompile(`^363d3d373d3d3d363d[67].((?:..){1,20})5af43d82803e903d9160..57fd5bf3`)

var nobody chain.Address

// implementation returns the contract whose code runs at an address, or nobody if that is no proxy.
func (s *survey) implementation(ctx context.Context, address chain.Address, code []byte) (chain.Address, error) {
	// The slots come first, since a clone of a proxy has its own.
	for _, slot := range implementationSlots {
		if target, err := s.addressIn(ctx, address, slot); err != nil || target != nobody {
			return target, err
		}
	}
	beacon, err := s.addressIn(ctx, address, beaconSlot)
	if err != nil {
		return nobody, err
	}
	if beacon != nobody {
		answers, err := s.node.Calls(ctx, s.head, []rpc.Call{{To: beacon, Data: crypto.Keccak256([]byte("implementation()"))[:4]}})
		if err != nil {
			return nobody, err
		}
		return common.BytesToAddress(answers[0]), nil
	}
	if parts := cloneCode.FindStringSubmatch(hex.EncodeToString(code)); parts != nil {
		return common.HexToAddress(parts[1]), nil
	}
	return nobody, nil
}

func (s *survey) addressIn(ctx context.Context, account chain.Address, slot chain.Hash) (chain.Address, error) {
	value, err := s.node.Storage(ctx, account, slot)
	if errors.Is(err, rpc.ErrUnsupported) { // An explorer may still know of the proxy.
		return nobody, nil
	}
	return common.BytesToAddress(value[:]), err
}
