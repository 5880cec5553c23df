package gen

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/crypto"
)

// BorrowerName has records, is Borrower's primary name, and never changes.
const BorrowerName = "alice.eth"

const (
	underETH        = -1
	maxWrappedLabel = 255
)

var (
	ethNode         = namehash("eth")
	addrReverseNode = namehash("addr", "reverse")
)

// A name is a standing together with its text and hashes.
type name struct {
	*standing
	id                          int
	labels                      []string // its own first
	labelhash, parentNode, node common.Hash
}

func newName(s *standing, id int, labels []string) name {
	n := name{standing: s, id: id, labels: labels, labelhash: hashOf(labels[0]), parentNode: namehash(labels[1:]...)}
	n.node = subnode(n.parentNode, n.labelhash)
	return n
}

func (n name) wrappable() bool { return len(n.labels[0]) <= maxWrappedLabel }

func (n name) dnsName() string {
	var wire []byte
	for _, label := range n.labels {
		wire = append(append(wire, byte(len(label))), label...)
	}
	return string(append(wire, 0))
}

func hashOf(text string) common.Hash { return crypto.Keccak256Hash([]byte(text)) }

func subnode(parent, labelhash common.Hash) common.Hash {
	return crypto.Keccak256Hash(parent[:], labelhash[:])
}

func namehash(labels ...string) (node common.Hash) {
	for _, label := range slices.Backward(labels) {
		node = subnode(node, hashOf(label))
	}
	return node
}

// hostileLabels are formats for labels that the contracts accept and that break
// a careless indexer.
var hostileLabels = []string{
	"%s\x00", "%s\xff\xfe", "%s.eth", "UPPER%s", "%s\u200B", "'<%s>\"", "[%064x]", "%s" + strings.Repeat("long", 2400),
}

// labelOf gives each id a label of its own.
func labelOf(seed uint64, id int) string {
	const consonants, vowels = "bdfghklmnprstvwz", "aeiou"
	const syllables = len(consonants) * len(vowels)
	var letters []byte
	for n := id + syllables*syllables; n > 0; n /= syllables {
		letters = append(letters, consonants[n%syllables/len(vowels)], vowels[n%len(vowels)])
	}
	plain := string(letters)
	switch roll := int(binary.BigEndian.Uint64(derive(seed, "label", uint64(id)).Bytes()) % 1000); {
	case roll < len(hostileLabels):
		return fmt.Sprintf(hostileLabels[roll], plain)
	case roll < 30:
		return plain + "\U0001F680"
	case roll < 40:
		return plain + "é"
	case roll < 200:
		return strconv.Itoa(100 + id)
	}
	return plain
}
