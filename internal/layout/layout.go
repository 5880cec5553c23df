// Package layout is where a config's entries meet the code that fills them.
package layout

import (
	"sluice/internal/blocks"
	"sluice/internal/config"
	"sluice/internal/derive"
	"sluice/internal/events"
	"sluice/internal/store"
)

// Of returns all that cfg asks to be stored.
func Of(cfg *config.Config) *store.Layout {
	layout := &store.Layout{Chains: map[int64]string{}, Sinks: events.Sinks(cfg)}
	for _, c := range cfg.Chains {
		layout.Chains[c.ID] = c.Name
	}
	for _, entry := range cfg.Blocks {
		layout.Sinks = append(layout.Sinks, blocks.New(entry))
	}
	for _, h := range cfg.Handlers {
		layout.Sinks, layout.Derivations = append(layout.Sinks, h.Sink(h.Chain)), append(layout.Derivations, h)
	}
	for _, entry := range cfg.Calls {
		layout.Derivations = append(layout.Derivations, derive.Calls(entry))
	}
	for _, entry := range cfg.Rollups {
		layout.Derivations = append(layout.Derivations, derive.Rollup(entry))
	}
	for _, added := range cfg.Extensions { // first, so that the config's views can read them
		for _, view := range added.Views {
			layout.Views = append(layout.Views, extensionView{view, added, cfg.Schema})
		}
	}
	for _, entry := range cfg.Views {
		layout.Views = append(layout.Views, derive.View(entry))
	}
	return layout
}
