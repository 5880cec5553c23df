package sqlcheck

import (
	"strings"
	"testing"
)

const storedQuery = `({QUERY :rtable <> :targetList ({TARGETENTRY :expr {CONST :constvalue 4 [ 1 0 0 0 ]} :resno 1 :resname a\ \(b\}} {TARGETENTRY :resno 2})})`

func TestParseNodes(t *testing.T) {
	query := parseNodes(storedQuery)[0]
	first := query.getChild("targetList")
	if first.getText("resname") != `a\ \(b\}` || first.getChild("expr").token != "CONST" || query.getItem("targetList", 2).getInt("resno") != 2 {
		t.Errorf("the first target is %+v", first)
	}
	if len(query.fields["rtable"]) != 0 {
		t.Errorf("an empty list has the items %v", query.fields["rtable"])
	}
}

func FuzzParseNodes(f *testing.F) {
	f.Add(storedQuery)
	f.Add(`({ :a ( \`)
	f.Fuzz(func(t *testing.T, tree string) {
		for _, n := range parseNodes(tree) {
			if !strings.Contains(tree, n.token) {
				t.Errorf("the token %q is not in the text", n.token)
			}
		}
	})
}
