//go:build linux

package main

import "testing"

func TestUpgradeRereadsStoredNulls(t *testing.T) {
	t.Parallel()
	d := newDumpProject(t)
	d.restore(t, "testdata/formats/004.sql.gz")
	d.sql("update sluice.tokens set symbol = null")
	d.once().exits(0)
	d.holds("select concat_ws(' ', symbol, read_block_number = (select head from sluice._chains where name = 'loans')) from sluice.tokens", "USDC t")
}
