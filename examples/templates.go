package examples

import _ "embed"

// The configs that `sluice init --template` starts from.
var (
	//go:embed balances/sluice.yaml
	Balances string
	//go:embed nfts/sluice.yaml
	NFTs string
	//go:embed uniswap/sluice.yaml
	Uniswap string
)
