//go:build linux

package main

import (
	"os"
	"strings"
	"testing"
)

// restoreWithFinalizedFeed restores a database of format 4 whose feed is finalized and has sent
// blocks 1 to 19. replacements are pairs of old and new text in the config.
func restoreWithFinalizedFeed(t *testing.T, replacements ...string) *dumpProject {
	d := newDumpProject(t)
	d.restore(t, "testdata/formats/004.sql.gz")
	must(d.query(`update sluice._feeds set finalized = true,
		position = jsonb_set(position, '{marks, 0}', position #> '{marks, 0}' || '{"next": 20, "sent": 20}')`))
	replacements = append(replacements, "finalized: false", "finalized: true", "id: 10001,", "id: 10001, finality: 2,")
	d.configure("%s", strings.NewReplacer(replacements...).Replace(string(must(os.ReadFile("testdata/formats/sluice.yaml")))))
	return d
}

var secondAddress = []string{"address: ${TOKEN}", "address: ['${TOKEN}', '0x0000000000000000000000000000000000000007']"}

// assertOnlyNewRowsSent takes how many rows of block 20 were sent before the upgrade.
func (d *dumpProject) assertOnlyNewRowsSent(sentCount int) {
	d.t.Helper()
	expectedCount := d.node.Expected(20, uint64(d.head()-2)).Events["Transfer"].Count - sentCount
	if count := d.hook.CountMessages(); count == 0 || count != expectedCount {
		d.t.Errorf("the feed sent %d messages, expected the %d final rows from block 20 on", count, expectedCount)
	}
}

func TestAnUpgradedFeedRecordsTheRowsThatItHadSent(t *testing.T) {
	t.Parallel()
	d := restoreWithFinalizedFeed(t)
	d.once().exits(0)
	d.sluice("drop", "token", "--yes").exits(0)
	d.once().exits(0)
	d.assertOnlyNewRowsSent(0)
}

func TestAnEditInTheSameStepAsTheUpgradeRepeatsNoFinalizedRow(t *testing.T) {
	t.Parallel()
	d := restoreWithFinalizedFeed(t, secondAddress...)
	if _, plan, _ := strings.Cut(d.sluice("check").exits(0), "Plan"); !strings.Contains(plan, "blocks 1 to 19 that it has not sent yet") {
		t.Errorf("the plan does not say that only new rows are sent:\n%s", plan)
	}
	d.once().exits(0)
	d.assertOnlyNewRowsSent(0)
}

func TestAFeedThatReturnsWithAnEditAfterTheUpgradeRepeatsNoFinalizedRow(t *testing.T) {
	t.Parallel()
	d := restoreWithFinalizedFeed(t, secondAddress...)
	must(d.query("update sluice._feeds set configured = false"))
	d.once().exits(0)
	d.assertOnlyNewRowsSent(0)
}

func TestAnUpgradeInTheMiddleOfABlockRepeatsNoFinalizedRow(t *testing.T) {
	t.Parallel()
	d := restoreWithFinalizedFeed(t)
	must(d.query(`update sluice._feeds set position = jsonb_set(position, '{marks, 0}', position #> '{marks, 0}' || jsonb_build_object(
		'sent', 21, 'after', array(select encode(int8send(min(log_index)), 'base64') from sluice.token_transfer where block_number = 20)))`))
	d.once().exits(0)
	d.assertOnlyNewRowsSent(1)
}
