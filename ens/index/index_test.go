package index

import "testing"

func TestAnotherDeploymentIsAnotherVersion(t *testing.T) {
	laterV2, fewerResolvers := Mainnet(), Mainnet()
	laterV2.V2Block++
	fewerResolvers.Resolvers = fewerResolvers.Resolvers[1:]
	stored := version(Mainnet())
	if version(Mainnet()) != stored {
		t.Error("the same deployment would be replayed")
	}
	if version(laterV2) == stored || version(fewerResolvers) == stored {
		t.Error("an edited deployment would not be replayed")
	}
}
