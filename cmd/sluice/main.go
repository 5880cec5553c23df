// Command sluice keeps PostgreSQL in step with EVM chains and serves what it stores.
package main

import (
	"sluice"
	"sluice/ens"
)

func main() { sluice.Main(ens.Extension()) }
