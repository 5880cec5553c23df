package config

const blocksEntry = "blocks"

func readBlocks(n *node, chains []Chain, taken claims) []Blocks {
	taken[claim{"name", blocksEntry}] = n.line
	for _, name := range []string{"blocks", "transactions", "logs", "traces"} {
		taken[claim{"table", name}] = n.line
	}
	perChain := []string{"start", "end", "keep", "include"}
	var all []Blocks
	for _, p := range placements(n.object(append(perChain, "chain", "chains")...), chains, perChain...) {
		b := Blocks{Entry: blocksEntry, ChainID: p.chainID, Transactions: true, Logs: true}
		b.Start, b.End, b.Keep = p.extent()
		if include := p.get("include"); include != nil {
			has := map[string]bool{}
			for _, item := range include.list() {
				has[oneOf[string](item, "part", "transactions", "logs", "receipts", "traces")] = true
			}
			b.Logs, b.Receipts, b.Traces = has["logs"], has["receipts"], has["traces"]
			b.Transactions = has["transactions"] || b.Receipts || b.Traces
		}
		all = append(all, b)
	}
	return all
}
