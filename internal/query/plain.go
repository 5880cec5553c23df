package query

import "sluice/internal/table"

// AppendPlain adds a value that is not null to dst as a page shows it, but with
// no quotes or escapes around a string. An array is its JSON.
func AppendPlain(dst []byte, c *table.Column, value []byte) []byte {
	if c.Type == table.Text && !c.Array {
		return append(dst, value...)
	}
	start := len(dst)
	if dst = AppendJSON(dst, c, value); dst[start] == '"' && c.Type != table.JSON {
		return append(dst[:start], dst[start+1:len(dst)-1]...)
	}
	return dst
}
