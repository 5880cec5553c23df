// Package display gives the bytes of ENS records their usual text.
//
// Anyone can set any bytes, so a value has a text only when it is exactly
// what its format asks for: no two values of one kind share a text.
package display

import (
	"encoding/base64"
	"encoding/binary"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/mr-tron/base58"
)

// A format writes one coin's addresses, and refuses bytes that are not one.
type format func(raw []byte) (text string, ok bool)

// evmBit marks the coin type of an EVM chain; the other bits are the chain's id (ENSIP-11).
const evmBit = 1 << 31

var evm = sized(20, func(raw []byte) string { return common.Address(raw).Hex() })

// formats holds the coins by their SLIP-44 number.
var formats = map[uint32]format{
	0:    script{keyHash: "\x00", scriptHash: "\x05", segwit: "bc"}.text,   // Bitcoin
	2:    script{keyHash: "\x30", scriptHash: "\x32", segwit: "ltc"}.text,  // Litecoin
	3:    script{keyHash: "\x1e", scriptHash: "\x16"}.text,                 // Dogecoin
	5:    script{keyHash: "\x4c", scriptHash: "\x10"}.text,                 // Dash
	20:   script{keyHash: "\x1e", scriptHash: "\x3f", segwit: "dgb"}.text,  // DigiByte
	22:   script{keyHash: "\x32", scriptHash: "\x37", segwit: "mona"}.text, // Monacoin
	133:  script{keyHash: "\x1c\xb8", scriptHash: "\x1c\xbd"}.text,         // Zcash, transparent
	175:  script{keyHash: "\x3c", scriptHash: "\x7a"}.text,                 // Ravencoin
	145:  bitcoinCash,
	137:  sized(20, rootstock),
	144:  versioned(0x00, rippleAlphabet),
	195:  versioned(0x41, base58.BTCAlphabet), // Tron
	148:  sized(32, stellar),
	283:  sized(32, algorand),
	354:  sized(32, substrate(0)), // Polkadot
	434:  sized(32, substrate(2)), // Kusama
	1815: cardano,
	472:  sized(32, base64.RawURLEncoding.EncodeToString), // Arweave
	501:  sized(32, base58.Encode),                        // Solana
	784:  sized(32, hexutil.Encode),                       // Sui
	118:  sized(20, prefixed("cosmos")),
	313:  sized(20, prefixed("zil")),
	330:  sized(20, prefixed("terra")),
	459:  sized(20, prefixed("kava")),
	508:  sized(32, prefixed("erd")),
	714:  sized(20, prefixed("bnb")),
	931:  sized(20, prefixed("thor")),
	1023: sized(20, prefixed("one")),
	1237: sized(32, prefixed("npub")),
	9000: sized(20, prefixed("avax")),

	// Ethereum, and the EVM chains that had a number before ENSIP-11.
	60: evm, 61: evm, 178: evm, 246: evm, 500: evm, 700: evm, 818: evm, 820: evm,
	889: evm, 1001: evm, 1007: evm, 6060: evm, 9797: evm, 52752: evm,
}

// Address gives a coin's address in its usual text (ENSIP-9, 11 and 19).
// coinType is the big-endian uint256. ok is false for an unknown coin and for
// bytes that are not an address of it.
func Address(coinType common.Hash, raw []byte) (text string, ok bool) {
	if [28]byte(coinType[:28]) != [28]byte{} {
		return "", false
	}
	coin := binary.BigEndian.Uint32(coinType[28:])
	if coin&evmBit != 0 {
		return evm(raw)
	}
	if write, known := formats[coin]; known {
		return write(raw)
	}
	return "", false
}

// sized is the format in which any size bytes are a value.
func sized(size int, write func([]byte) string) format {
	return func(raw []byte) (string, bool) {
		if len(raw) != size {
			return "", false
		}
		return write(raw), true
	}
}
