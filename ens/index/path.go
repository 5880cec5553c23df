package index

import (
	"encoding/hex"
	"slices"
	"strings"

	"sluice"
)

// Path is the hashes of a name's labels, the top one first.
type Path []sluice.Hash

// MaxDepth is the most labels that a View follows.
const MaxDepth = 128

// PathOf takes a name as it is, which should be normalised. A label in brackets is its own hash.
func PathOf(name string) (path Path) {
	if name == "" {
		return nil
	}
	for _, label := range slices.Backward(strings.Split(name, ".")) {
		labelhash, bracketed := Bracketed(label)
		if !bracketed {
			labelhash = Labelhash([]byte(label))
		}
		path = append(path, labelhash)
	}
	return path
}

// Bracketed reads a label that is written as its hash.
func Bracketed(label string) (labelhash sluice.Hash, ok bool) {
	if len(label) != 66 || label[0] != '[' || label[65] != ']' {
		return labelhash, false
	}
	_, err := hex.Decode(labelhash[:], []byte(label[1:65]))
	return labelhash, err == nil
}

// Node is the name's hash.
func (p Path) Node() (node sluice.Hash) {
	for _, labelhash := range p {
		node = Subnode(node, labelhash)
	}
	return node
}

// PathTo finds a node's labels. It fails if logs have not given them all, or there are more than MaxDepth.
func (v View) PathTo(node sluice.Hash) (path Path, found bool) {
	for node != root && node != ETH && node != AddrReverse { // An index that starts late has no rows for these.
		d, _ := v.Rows.Domain(node)
		if !d.Placed() || len(path) >= MaxDepth {
			return nil, false
		}
		path, node = append(path, d.Labelhash), d.Parent
	}
	switch node {
	case ETH:
		path = append(path, ethLabel)
	case AddrReverse:
		path = append(path, addrLabel, reverseLabel)
	}
	slices.Reverse(path)
	return path, true
}

// Spell writes a name with each label as [ShowLabel] does, or as its hash once the
// name has MaxText bytes of text. Either way [PathOf] gives path again.
func (v View) Spell(path Path) string {
	labels, parent, room := make([]string, len(path)), root, MaxText
	for i, labelhash := range path {
		label := v.label(parent, labelhash)
		if len(label) > room {
			label = nil
		}
		shown := ShowLabel(labelhash, label)
		if labels[len(path)-1-i] = shown; shown[0] != '[' {
			room -= len(label)
		}
		parent = Subnode(parent, labelhash)
	}
	return strings.Join(labels, ".")
}

// GetLabel returns the text of a name's own label, or nil if that is unknown.
func (v View) GetLabel(path Path) []byte {
	return v.label(path[:len(path)-1].Node(), path[len(path)-1])
}

// Wire writes a name in DNS wire format, if each of its labels is known and fits.
func (v View) Wire(path Path) (wire []byte, ok bool) {
	for i := range slices.Backward(path) {
		label := v.GetLabel(path[:i+1])
		if len(label) == 0 || len(label) > MaxLabel {
			return nil, false
		}
		wire = append(append(wire, byte(len(label))), label...)
	}
	return append(wire, 0), true
}

func (v View) label(parent, labelhash sluice.Hash) []byte {
	if text, known := builtInLabels[labelhash]; known {
		return []byte(text)
	}
	if parent == AddrReverse {
		if account, known := v.Rows.Account(Subnode(parent, labelhash)); known {
			return hex.AppendEncode(nil, account.Address[:])
		}
	}
	row, _ := v.Rows.Label(labelhash)
	return row.Bytes
}
