package scaffold

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ethereum/go-ethereum/common/math"

	"sluice/internal/chain"
	"sluice/internal/config"
)

// unmined is the block of a contract that a project only refers to, or has not seen mined.
const unmined = -1

// A deployment is a tool's record of a contract.
type deployment struct {
	name     string
	address  chain.Address
	block    int64  // no later than its creation, or unmined
	artifact string // the path of the tool's own copy, if it keeps one
}

func readJSON(path string, into any) error {
	text, err := config.ReadText(path)
	if err != nil {
		return err
	}
	return json.Unmarshal([]byte(text), into)
}

// readBroadcast reads the record of a run of `forge script`.
func readBroadcast(path string, _ int64) (found []deployment, _ error) {
	var run struct {
		Transactions []struct {
			TransactionType, ContractName string
			ContractAddress               *chain.Address
			AdditionalContracts           []struct {
				ContractName string
				Address      chain.Address
			}
		}
		Receipts []struct {
			ContractAddress *chain.Address
			BlockNumber     math.HexOrDecimal64
		}
	}
	if err := readJSON(path, &run); err != nil {
		return nil, err
	}
	// Forge has been known to pair transactions with the wrong hashes, so a
	// contract that no receipt names is dated from the start of the run.
	first, blocks := int64(unmined), map[chain.Address]int64{}
	for _, r := range run.Receipts {
		if block := int64(r.BlockNumber); first == unmined || block < first {
			first = block
		}
		if r.ContractAddress != nil {
			blocks[*r.ContractAddress] = int64(r.BlockNumber)
		}
	}
	add := func(name string, address chain.Address) {
		found = append(found, deployment{name: name, address: address, block: blockIn(blocks, address, first)})
	}
	for _, tx := range run.Transactions {
		if strings.HasPrefix(tx.TransactionType, "CREATE") && tx.ContractAddress != nil {
			add(tx.ContractName, *tx.ContractAddress)
		}
		for _, child := range tx.AdditionalContracts {
			add(child.ContractName, child.Address)
		}
	}
	return found, nil
}

// readIgnition reads a deployment of Hardhat Ignition by its journal, unless that is of another chain.
func readIgnition(journal string, chainID int64) (found []deployment, _ error) {
	text, err := config.ReadText(journal)
	if err != nil {
		return nil, err
	}
	blocks := map[string]int64{}
	for messages := json.NewDecoder(strings.NewReader(text)); ; {
		var m struct {
			Type, FutureID string
			ChainID        int64
			Receipt        struct{ BlockNumber int64 }
		}
		if err := messages.Decode(&m); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if m.Type == "DEPLOYMENT_INITIALIZE" && m.ChainID != chainID {
			return nil, nil
		}
		if m.Type == "TRANSACTION_CONFIRM" {
			blocks[m.FutureID] = m.Receipt.BlockNumber
		}
	}
	dir, addresses := filepath.Dir(journal), map[string]chain.Address{}
	if err := readJSON(filepath.Join(dir, "deployed_addresses.json"), &addresses); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, future := range slices.Sorted(maps.Keys(addresses)) {
		d := deployment{name: artifactName(future), address: addresses[future], block: blockIn(blocks, future, unmined)}
		if filepath.IsLocal(future) {
			d.artifact = filepath.Join(dir, "artifacts", future+".json")
		}
		found = append(found, d)
	}
	return found, nil
}

func blockIn[K comparable](blocks map[K]int64, key K, otherwise int64) int64 {
	if block, ok := blocks[key]; ok {
		return block
	}
	return otherwise
}
