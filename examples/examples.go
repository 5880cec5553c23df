// Package examples holds configs to copy, one of which the demo runs.
package examples

import _ "embed"

// Loans is the config of `sluice demo`.
//
//go:embed loans/sluice.yaml
var Loans []byte
