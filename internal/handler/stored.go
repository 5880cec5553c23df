package handler

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/jackc/pgx/v5"

	"sluice/internal/chain"
	"sluice/internal/store"
)

func (h *Handler) eventsTable() string { return h.name + "_events" }

// ChainID is the chain that OnChain named, or 0.
func (h *Handler) ChainID() int64 { return h.chainID }

// Definition is all that sluice can know of what decides the handler's rows.
func (h *Handler) Definition() json.RawMessage {
	type source struct {
		Event     string          `json:"event"`
		Start     int64           `json:"start"`
		Addresses []chain.Address `json:"addresses,omitempty"`
		Added     bool            `json:"added,omitempty"`
	}
	definition := struct {
		Version int      `json:"version"`
		Code    string   `json:"code,omitempty"` // store reads this key
		Sources []source `json:"sources"`
	}{Version: h.version}
	definition.Code, _ = h.computeFingerprint() // Derive reports the error.
	for _, l := range h.listeners {
		definition.Sources = append(definition.Sources, source{l.event.Layout(), l.start, l.addresses, l.added != nil})
	}
	encoded, _ := json.Marshal(definition) // plain data
	return encoded
}

// Derive describes the tables that the handler makes from its stored logs.
func (h *Handler) Derive(context.Context, pgx.Tx, *store.Registration) (*store.Derived, error) {
	if _, err := h.computeFingerprint(); err != nil {
		return nil, fmt.Errorf("handler %s: %w", h.name, err)
	}
	d := &store.Derived{Kind: store.Handler, Name: h.name, Reads: []string{h.eventsTable()}, Definition: h.Definition()}
	for _, l := range h.tables {
		d.Tables = append(d.Tables, l.Table)
	}
	return d, nil
}
