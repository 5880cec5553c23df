package rpc

import (
	"bytes"
	"testing"
	"testing/synctest"

	"sluice/internal/anviltest"
	"sluice/internal/chain"
	"sluice/internal/config"
	"sluice/internal/devchain/gen"
)

func TestBothProbesPassOnARealEVM(t *testing.T) {
	c := dial(t, config.Endpoint{URL: anviltest.Start(t, "--chain-id", "1").URL})
	head := must(c.Head(t.Context(), chain.Latest)).Ref()
	probes := []ask[[]byte]{askCall(identityCall, head, maxCallAnswer), stateAsk(ethCall, creationMessage, head, maxCallAnswer)}
	for i, result := range must(fetch(t.Context(), c, job{}, nil, 1, probes)) {
		if !bytes.Equal(result, probeResult) {
			t.Errorf("probe %d returned %x; expected %x", i, result, probeResult)
		}
	}
}

func TestNullIsAcceptedFromANodeThatRevertsTheProbeAtEveryBlock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node := tokenNode()
		c := connect(editing(node, func(q request, a *answer) {
			if q.Method == ethCall && !bytes.Contains(q.Params[0], []byte("313ce567")) {
				a.fail(3, "execution reverted")
			}
		}))
		results, err := c.ConfirmCalls(t.Context(), tip(node), []Call{{To: gen.Token}, decimals}, 1)
		if err != nil || results[0] != nil || len(results[1]) != 32 {
			t.Errorf("ConfirmCalls() = %x, %v; expected a null and a word", results, err)
		}
	})
}
