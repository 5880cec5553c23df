package index

import (
	"bytes"
	"encoding/hex"

	"sluice"
	"sluice/ens/normalize"
)

// A name is stored only once it is whole, so each row is spelled at most twice: when
// its label is learned, and when its parent is named. Until then it waits in
// ens_waiting, except for a label directly under eth or addr.reverse. Those are
// nearly all, and are found by hashing.

// ShowLabel is the label if it is normalised, and otherwise its hash in brackets.
// Either way it stands for that hash alone. label is nil if it is not known.
func ShowLabel(labelhash sluice.Hash, label []byte) string {
	if isNormal(label) {
		return string(label)
	}
	return "[" + hex.EncodeToString(labelhash[:]) + "]"
}

func isNormal(label []byte) bool { return len(label) > 0 && normalize.IsNormal(label) }

var builtInLabels = map[sluice.Hash]string{ethLabel: "eth", reverseLabel: "reverse", addrLabel: "addr"}

// spell fills in what it can of a placed node's text, and has it wait for the rest.
func (e event) spell(d *Domain) {
	suffix, parentNamed := e.suffixUnder(d.Parent)
	if d.Label == nil {
		label, known := e.labelOf(d)
		if !known && d.Parent != ETH && d.Parent != AddrReverse {
			e.wait(d.Labelhash, d.Node)
		}
		if len(label) > MaxLabel || !isNormal(label) {
			return
		}
		d.Label = new(string(label))
	}
	if !parentNamed {
		e.wait(d.Parent, d.Node)
	} else if len(*d.Label)+len(suffix) <= MaxName {
		d.Name = new(*d.Label + suffix)
	}
}

func (e event) labelOf(d *Domain) (label []byte, known bool) {
	if d.Parent == AddrReverse {
		if account, known := e.Accounts.Get(e.ctx, d.Node); known {
			return hex.AppendEncode(nil, account.Address[:]), true
		}
		return nil, false
	}
	if text, known := builtInLabels[d.Labelhash]; known {
		return []byte(text), true
	}
	row, known := e.Labels.Get(e.ctx, d.Labelhash)
	return row.Bytes, known
}

// suffixUnder is what follows the label in the name of a child of parent.
func (e event) suffixUnder(parent sluice.Hash) (suffix string, known bool) {
	switch parent {
	case root:
		return "", true
	case ETH:
		return ".eth", true
	case AddrReverse:
		return ".addr.reverse", true
	}
	d, found := e.Domains.Get(e.ctx, parent)
	if !found { // A node that is placed with no row before it is taken to have no waiters.
		e.Domains.Put(e.ctx, d)
	}
	if d.Name == nil {
		return "", false
	}
	return "." + *d.Name, true
}

// learn stores a label, spells the names that have it, and returns its hash.
func (e event) learn(label []byte) sluice.Hash {
	labelhash := Labelhash(label)
	if len(label) > MaxText {
		return labelhash
	}
	if _, known := e.Labels.Get(e.ctx, labelhash); !known {
		e.Labels.Put(e.ctx, Label{labelhash, label, isNormal(label)})
		e.respell(append(e.takeWaiters(labelhash), Subnode(ETH, labelhash))...)
	}
	return labelhash
}

// learnDotted learns the labels of a name that anyone may have made up.
func (e event) learnDotted(name []byte) {
	if len(name) > 0 && len(name) <= MaxName {
		for label := range bytes.SplitSeq(name, dot) {
			e.learn(label)
		}
	}
}

// learnWire learns the first labels of a name in DNS wire format. Each is kept
// under its own hash, so a name that is not what its event says does no harm.
func (e event) learnWire(name []byte) {
	for read := 0; read < min(len(name), MaxName) && name[read] != 0; {
		end := read + 1 + int(name[read])
		if end > len(name) {
			return
		}
		e.learn(name[read+1 : end])
		read = end
	}
}

// meet stores an address, and spells its reverse node.
func (e event) meet(address sluice.Address) {
	if address == nobody {
		return
	}
	node := ReverseNode(address)
	if _, known := e.Accounts.Get(e.ctx, node); !known {
		e.Accounts.Put(e.ctx, Account{node, address})
		e.respell(node)
	}
}

func (e event) wake(named sluice.Hash) { e.respell(e.takeWaiters(named)...) }

// respell goes breadth first, so that the rows of one generation are fetched together.
func (e event) respell(nodes ...sluice.Hash) {
	for i := 0; i < len(nodes); i++ {
		d, _ := e.Domains.Get(e.ctx, nodes[i])
		if d.Name != nil || !d.Placed() {
			continue
		}
		before := d
		if e.spell(&d); d != before {
			e.Domains.Put(e.ctx, d)
		}
		if d.Name != nil {
			nodes = append(nodes, e.takeWaiters(d.Node)...)
		}
	}
}

// Placed says whether a log has given the node's parent and labelhash.
func (d *Domain) Placed() bool { return d.Parent != root || d.Labelhash != root }

// wait numbers its rows, where a linked list would have to be fetched one row at a time.
func (e event) wait(awaited, who sluice.Hash) {
	first, found := e.waiting.Get(e.ctx, waiterKey{Awaited: awaited})
	if found {
		e.waiting.Put(e.ctx, waiter{Key: waiterKey{awaited, first.Count}, Waiter: who})
	} else {
		first.Waiter = who
	}
	first.Count++
	e.waiting.Put(e.ctx, first)
}

func (e event) takeWaiters(awaited sluice.Hash) (waiters []sluice.Hash) {
	first, _ := e.waiting.Get(e.ctx, waiterKey{Awaited: awaited})
	for place := range first.Count {
		row, _ := e.waiting.Get(e.ctx, waiterKey{awaited, place})
		e.waiting.Delete(e.ctx, row.Key)
		waiters = append(waiters, row.Waiter)
	}
	return waiters
}
