package calls

import (
	"sluice/internal/abi"
	"sluice/internal/chain"
	"sluice/internal/table"
)

// A row is one address and its arguments, with a result for each function.
type row struct {
	key      [][]byte // chain_id, address, the arguments and block_number, in binary format
	calldata [][]byte // by function; nil if the arguments are out of range for its types
	outputs  [][]byte // by function: its columns in COPY format
}

func (r row) getAddress() chain.Address { return chain.Address(r.key[1]) }

func (r row) getBlockNumber() int64 { return table.ReadInt(table.Number, r.key[len(r.key)-1]) }

// encodeUniqueKey returns the row's key for a store.Removal.
func (r row) encodeUniqueKey() string {
	var key table.Rows
	for _, value := range r.key[1 : len(r.key)-1] {
		key.Bytes(value)
	}
	return string(key.Encoded())
}

// listNullCalls returns the indexes of the functions that were called and returned null.
func (r row) listNullCalls() (indexes []int) {
	for i, outputs := range r.outputs {
		if r.calldata[i] != nil && isNull(outputs) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// getBlockRange returns the range of rows, which are in block order.
func getBlockRange(rows []row) chain.Span {
	return chain.Span{First: rows[0].getBlockNumber(), Last: rows[len(rows)-1].getBlockNumber()}
}

func encodeOutputs(function *abi.Function, result []byte) []byte {
	var outputs table.Rows
	function.Write(&outputs, result)
	return outputs.Encoded()
}

// isNull checks the first column only, since a function's columns are null together.
func isNull(outputs []byte) bool {
	first, _ := table.NextValue(outputs)
	return first == nil
}

func writeNullable(rows *table.Rows, value []byte) {
	if value == nil {
		rows.Null()
	} else {
		rows.Bytes(value)
	}
}
