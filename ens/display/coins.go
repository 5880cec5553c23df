package display

import (
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base32"
	"encoding/binary"
	"encoding/hex"
	"slices"

	"github.com/btcsuite/btcd/address/v2/bech32"
	"github.com/ethereum/go-ethereum/crypto"
	"github.com/mr-tron/base58"
	"golang.org/x/crypto/blake2b"
)

var (
	rippleAlphabet = base58.NewAlphabet("rpshnaf39wBUDNEGHJKLM4PQRST7VWXYZ2bcdeCg65jkm8oFqi1tuvAxyz")
	bareBase32     = base32.StdEncoding.WithPadding(base32.NoPadding)
)

func base58Check(payload []byte, alphabet *base58.Alphabet) string {
	sum := sha256.Sum256(payload)
	sum = sha256.Sum256(sum[:])
	return base58.EncodeAlphabet(slices.Concat(payload, sum[:4]), alphabet)
}

// versioned is the format of a version byte and a 20-byte hash, in Base58Check.
func versioned(version byte, alphabet *base58.Alphabet) format {
	return func(raw []byte) (string, bool) {
		if len(raw) != 21 || raw[0] != version {
			return "", false
		}
		return base58Check(raw, alphabet), true
	}
}

func fiveBits(raw []byte) []byte {
	digits, _ := bech32.ConvertBits(raw, 8, 5, true) // With padding, any bytes convert.
	return digits
}

// prefixed writes bytes in bech32.
func prefixed(prefix string) func([]byte) string {
	return func(raw []byte) string {
		text, _ := bech32.Encode(prefix, fiveBits(raw)) // It refuses only digits above 31.
		return text
	}
}

// cardano writes a mainnet payment address of the Shelley era (CIP-19). The
// first byte holds its kind and network: kinds 0 to 3 have two hashes, 6 and 7 one.
func cardano(raw []byte) (string, bool) {
	if len(raw) == 0 || raw[0]&15 != 1 {
		return "", false
	}
	switch raw[0] >> 4 {
	case 0, 1, 2, 3:
		return sized(57, prefixed("addr"))(raw)
	case 6, 7:
		return sized(29, prefixed("addr"))(raw)
	}
	return "", false
}

// rootstock writes capitals as EIP-1191 does, with the chain's id, 30, in the hash.
func rootstock(raw []byte) string {
	digits := hex.AppendEncode(nil, raw)
	sum := hex.EncodeToString(crypto.Keccak256([]byte("300x"), digits))
	for i, digit := range digits {
		if digit >= 'a' && sum[i] >= '8' {
			digits[i] -= 'a' - 'A'
		}
	}
	return "0x" + string(digits)
}

// stellar writes an account's key: a version byte, the key and their CRC-16/XMODEM.
func stellar(key []byte) string {
	payload := append([]byte{6 << 3}, key...)
	var sum uint16
	for _, b := range payload {
		sum ^= uint16(b) << 8
		for range 8 {
			sum = sum<<1 ^ sum>>15*0x1021
		}
	}
	return bareBase32.EncodeToString(binary.LittleEndian.AppendUint16(payload, sum))
}

func algorand(key []byte) string {
	sum := sha512.Sum512_256(key)
	return bareBase32.EncodeToString(slices.Concat(key, sum[28:]))
}

// substrate writes a key as an SS58 address of a network.
func substrate(network byte) func([]byte) string {
	return func(key []byte) string {
		payload := append([]byte{network}, key...)
		sum := blake2b.Sum512(append([]byte("SS58PRE"), payload...))
		return base58.Encode(append(payload, sum[:2]...))
	}
}
