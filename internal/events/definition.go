package events

import (
	"encoding/json"

	"sluice/internal/chain"
	"sluice/internal/config"
	"sluice/internal/sink"
)

// Definition is all that decides which rows a block gives. It is stored with
// the cursor, so changing its JSON form needs a migration.
type Definition struct {
	Event     string          `json:"event"`
	Anonymous bool            `json:"anonymous,omitempty"`
	Params    []Param         `json:"params"`
	Addresses []chain.Address `json:"addresses,omitempty"` // sorted; none for any address
	// Except has the first topics that an anonymous event leaves to named ones.
	Except []chain.Hash `json:"except,omitempty"`
	// Where has maps of columns to sorted values, of which a log must meet one.
	Where []map[string][]chain.Hash `json:"where,omitempty"`
	With  []string                  `json:"with,omitempty"`
	// Origins name the contracts, in place of Addresses, if factories create them.
	Origins []sink.Origin `json:"origins,omitempty"`
}

// Param is a parameter and its column.
type Param struct {
	Column  string `json:"column"`
	Type    string `json:"type"` // with the names of tuples' fields, which are in the rows
	Indexed bool   `json:"indexed,omitempty"`
}

func define(event *config.Event, addresses []chain.Address, except []chain.Hash) Definition {
	d := Definition{Event: event.ABI.Name, Anonymous: event.ABI.Anonymous, Params: []Param{}, Addresses: addresses, Except: except}
	for i, p := range event.ABI.Params {
		d.Params = append(d.Params, Param{event.Params[i].Name, p.Type.String(), p.Indexed})
	}
	for _, match := range event.Where {
		byColumn := map[string][]chain.Hash{}
		for i, values := range match {
			if len(values) > 0 {
				byColumn[event.Params[i].Name] = values
			}
		}
		d.Where = append(d.Where, byColumn)
	}
	for _, column := range event.With {
		d.With = append(d.With, column.Name)
	}
	return d
}

func (d Definition) encode() json.RawMessage {
	encoded, _ := json.Marshal(d) // every field can be encoded
	return encoded
}
