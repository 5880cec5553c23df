package proof

// Known returns the built-in rules of a chain. What they leave untested, which
// for most chains is everything, is for Learn to settle.
func Known(chainID int64) Rules {
	r := Rules{HeaderHash: Holds, TxRoot: Holds, Sender: Holds, ReceiptsRoot: Holds, LogsBloom: Holds, TypesListed: true}
	none := Rules{HeaderHash: Absent, TxRoot: Absent, Sender: Absent, ReceiptsRoot: Absent, LogsBloom: Absent}
	switch chainID {
	case 1: // Ethereum
		r.Byzantium = 4_370_000
	case 5, 17000, 560048, 11155111: // Goerli, Holesky, Hoodi, Sepolia
	case 100, 10200: // Gnosis, Chiado
	case 10, 11155420, 8453, 84531, 84532, 130, 480, 34443, 57073, 7777777:
		// OP Mainnet and Base with their testnets, Unichain, World Chain, Mode, Ink, Zora
		r.Dialect = OPStack
	case 42161: // Arbitrum One, whose blocks up to Nitro's genesis are of another design
		r.Dialect, r.FirstBlock = Arbitrum, 22_207_818
	case 42170, 421614: // Arbitrum Nova and Sepolia
		r.Dialect = Arbitrum
	case 137, 80002: // Polygon PoS, Amoy
		r.Dialect, r.SystemLogs = Polygon, true

	case 250, 146, 43114, 43113: // Fantom and Sonic hash an event; Avalanche and Fuji, fields of their own
		return Rules{HeaderHash: Absent}
	case 143: // Monad, whose headers come before their block has run
		return Rules{ReceiptsRoot: Absent, LogsBloom: Absent}
	case 31337: // anvil and Hardhat, which can send as any account without its key
		return Rules{TxRoot: Absent, Sender: Absent}
	case 999: // HyperEVM, whose nodes differ on whether they list system transactions
		none.HeaderHash, none.LogsBloom, none.SystemLogs = Holds, Holds, true
		return none
	case 25: // Cronos
		none.Sender = Holds
		return none
	case 4217: // Tempo
		none.LogsBloom = Holds
		return none
	case 324, 300, 295, 1329: // zkSync Era and its testnet, Hedera, Sei
		none.SystemLogs = true
		return none
	case 314: // Filecoin
		return none
	default:
		return Rules{}
	}
	return r
}
