package layout

import (
	"context"

	"github.com/jackc/pgx/v5"

	"sluice/internal/config"
	"sluice/internal/derive"
	"sluice/internal/extension"
	"sluice/internal/store"
)

// An extensionView is a view that may depend on its extension's own tables and functions.
type extensionView struct {
	view      extension.View
	extension *extension.Additions
	schema    string
}

func (v extensionView) Derive(ctx context.Context, tx pgx.Tx, known *store.Registration) (*store.Derived, error) {
	if err := v.extension.InstallIn(ctx, tx, v.schema); err != nil {
		return nil, err
	}
	origin := "extension " + v.extension.Key
	entry := derive.View{Name: v.view.Name, Select: config.Word{Text: v.view.Select, Path: origin}}
	for _, column := range v.view.Key {
		entry.Key = append(entry.Key, config.Word{Text: column, Path: origin})
	}
	return entry.Derive(ctx, tx, known)
}
