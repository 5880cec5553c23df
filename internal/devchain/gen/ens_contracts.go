package gen

import (
	"slices"

	"github.com/ethereum/go-ethereum/common"
)

// ENS on mainnet.
var (
	oldRegistry      = common.HexToAddress("0x314159265dd8dbb310642f98f50c066173c1259b")
	registry         = common.HexToAddress("0x00000000000c2e074ec69a0dfb2997ba6c7d2e1e")
	auctionRegistrar = common.HexToAddress("0x6090a6e47849629b7245dfa1ca21d94cd15878ef")
	baseRegistrar    = common.HexToAddress("0x57f1887a8bf19b14fc0df6fd9b2acc9af147ea85")
	migration        = common.HexToAddress("0x6109dd117aa5486605fc85e040ab00163a75c662")
	controller2020   = common.HexToAddress("0x283af0b28c62c092c9727f1ee09c02ca627eb7f5")
	controller2023   = common.HexToAddress("0x253553366da8546fc250f225fe3d25d0c782303b")
	controller2025   = common.HexToAddress("0x59e16fccd424cc24e280be16e11bcd56fb0ce547")
	nameWrapper      = common.HexToAddress("0xd4416b13d2b3a9abae7acd5d6c2bbdbe25686401")
	reverseRegistrar = common.HexToAddress("0xa58e81fe9b61b5c3fe2afd33cf304c454abfc7cb")
	Resolver2020     = common.HexToAddress("0x4976fb03c32e5b8cfe2b6ccb31c09ba78ebaba41") // logs no text values
	resolver2023     = common.HexToAddress("0x231b0ee14048e9dccd1d247744d114a4eb5e8e63")
	resolver2025     = common.HexToAddress("0xf29100983e058b709f3d539b0c765937b804ac15")
	nobody           = common.Address{}
)

var (
	newOwnerTopic     = hashOf("NewOwner(bytes32,bytes32,address)")
	nodeTransferTopic = hashOf("Transfer(bytes32,address)")
	newResolverTopic  = hashOf("NewResolver(bytes32,address)")

	hashRegisteredTopic = hashOf("HashRegistered(bytes32,address,uint256,uint256)")
	registeredTopic     = hashOf("NameRegistered(uint256,address,uint256)")
	renewedTopic        = hashOf("NameRenewed(uint256,uint256)")
	bought2020Topic     = hashOf("NameRegistered(string,bytes32,address,uint256,uint256)")
	bought2023Topic     = hashOf("NameRegistered(string,bytes32,address,uint256,uint256,uint256)")
	bought2025Topic     = hashOf("NameRegistered(string,bytes32,address,uint256,uint256,uint256,bytes32)")
	renewalPaidTopic    = hashOf("NameRenewed(string,bytes32,uint256,uint256)")

	transferSingleTopic = hashOf("TransferSingle(address,address,address,uint256,uint256)")
	wrappedTopic        = hashOf("NameWrapped(bytes32,bytes,address,uint32,uint64)")
	unwrappedTopic      = hashOf("NameUnwrapped(bytes32,address)")

	reverseClaimedTopic = hashOf("ReverseClaimed(address,bytes32)")
	addrTopic           = hashOf("AddrChanged(bytes32,address)")
	coinAddressTopic    = hashOf("AddressChanged(bytes32,uint256,bytes)")
	nameTopic           = hashOf("NameChanged(bytes32,string)")
	contenthashTopic    = hashOf("ContenthashChanged(bytes32,bytes)")
	textKeyTopic        = hashOf("TextChanged(bytes32,string,string)")
	textTopic           = hashOf("TextChanged(bytes32,string,string,string)")
)

// A field is one value of a log's data: a word or, if it has a tail, bytes.
type field struct {
	head common.Hash
	tail []byte
}

func number(n uint64) field          { return field{head: uintWord(n)} }
func account(a common.Address) field { return field{head: word(a)} }

func text(s string) field {
	return field{tail: slices.Concat(uintWord(uint64(len(s))).Bytes(), []byte(s), make([]byte, -len(s)&31))}
}

func encode(fields ...field) []byte {
	data := make([]byte, 32*len(fields))
	for i, f := range fields {
		if f.tail != nil {
			f.head = uintWord(uint64(len(data)))
		}
		copy(data[32*i:], f.head[:])
		data = append(data, f.tail...)
	}
	return data
}

// An ensTx logs what the contracts would, in their order.
type ensTx struct {
	*draft
	*draftTx
	claimedAt map[common.Address]uint64
}

func (tx ensTx) newOwner(registry common.Address, parent, labelhash common.Hash, owner common.Address) {
	tx.emit(registry, encode(account(owner)), newOwnerTopic, parent, labelhash)
}

func (tx ensTx) setOwner(n name, owner common.Address) {
	tx.emit(registry, encode(account(owner)), nodeTransferTopic, n.node)
}

func (tx ensTx) reclaim(n name, owner common.Address) {
	tx.newOwner(registry, n.parentNode, n.labelhash, owner)
}

func (tx ensTx) setResolver(n name, resolver common.Address) {
	n.resolver = resolver
	tx.emit(registry, encode(account(resolver)), newResolverTopic, n.node)
}

func (tx ensTx) moveToken(n name, from, to common.Address) {
	tx.emit(baseRegistrar, nil, transferTopic, word(from), word(to), n.labelhash)
}

func (tx ensTx) moveWrapped(n name, from, to common.Address) {
	tx.emit(nameWrapper, words(n.node, uintWord(1)), transferSingleTopic, word(*tx.to), word(from), word(to))
}

func (tx ensTx) setAddr(n name) {
	tx.emit(n.resolver, encode(number(60), text(string(n.owner[:]))), coinAddressTopic, n.node)
	tx.emit(n.resolver, encode(account(n.owner)), addrTopic, n.node)
}

func (tx ensTx) setText(n name, key, value string) {
	if n.resolver == Resolver2020 {
		tx.emit(n.resolver, encode(text(key)), textKeyTopic, n.node, hashOf(key))
	} else {
		tx.emit(n.resolver, encode(text(key), text(value)), textTopic, n.node, hashOf(key))
	}
}
