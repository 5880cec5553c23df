package index

import (
	"slices"

	"github.com/ethereum/go-ethereum/common"

	"sluice"
)

// Contract is an address and its first block. The zero address is a contract that a chain lacks.
type Contract struct {
	Address sluice.Address
	Start   int64
}

// Deployment says where ENS is on a chain.
type Deployment struct {
	ChainID int64

	OldRegistry             Contract
	Registry                Contract
	AuctionRegistrar        Contract
	OldRegistrar            Contract // the ERC-721 of 2019, which is history only
	Registrar               Contract
	Controllers             []Contract // every other source of .eth labels
	WrappedController       Contract   // the one whose renewals reach the wrapper
	Wrapper                 Contract
	ReverseRegistrar        Contract
	DefaultReverseRegistrar Contract
	DNSRegistrars           []Contract
	SubdomainRegistrar      Contract
	// Resolvers are those whose events are known to tell all that they answer. Other
	// contracts' are stored as well, from the block of the first registry on.
	Resolvers []sluice.Address
	// DefaultCoinResolvers are those of them that follow ENSIP-19's default for EVM chains.
	DefaultCoinResolvers   []sluice.Address
	DefaultReverseResolver sluice.Address // answers from DefaultReverseRegistrar
	LegacyReverseResolver  sluice.Address // has name(bytes32), and logs nothing
	UniversalResolver      sluice.Address

	// ENSv2's events are followed on every contract, from the earlier Start of these two.
	ETHRegistry     Contract
	RootRegistry    Contract
	V2Block         int64 // from which ENSv2 decides
	V2Registrars    []Contract
	LockedMigration sluice.Address
	Graveyard       sluice.Address
	V1Resolver      sluice.Address // in ENSv2, means "look in ENSv1"
	V2Resolver      sluice.Address // the reverse

	// A user's resolver or registry is trusted if one of ProxyFactories deployed it,
	// and it has only ever had the implementations of one of these lists.
	ProxyFactories                 []sluice.Address
	ResolverImplementations        []sluice.Address
	RegistryImplementations        []sluice.Address
	WrapperRegistryImplementations []sluice.Address
	// RevisedRegistries are the registries and implementations built since mid-November 2026.
	// Their unregister clears the entry, and they leave even an ownerless emancipated subname to ENSv1.
	RevisedRegistries []sluice.Address
}

func at(address string, start int64) Contract { return Contract{common.HexToAddress(address), start} }

func addresses(texts ...string) (all []sluice.Address) {
	for _, text := range texts {
		all = append(all, common.HexToAddress(text))
	}
	return all
}

const (
	registry          = "0x00000000000c2e074ec69a0dfb2997ba6c7d2e1e"
	registrar         = "0x57f1887a8bf19b14fc0df6fd9b2acc9af147ea85"
	universalResolver = "0xeeeeeeee14d718c2b47d9923deab1335e144eeee"
)

// Mainnet is ENS on Ethereum. Where a first block is not known, it has one that is safely earlier.
func Mainnet() Deployment {
	const resolver2025, resolverV2 = "0xf29100983e058b709f3d539b0c765937b804ac15", "0x66f9f566ff2f26309c1bd9134388478a801da3e1"
	revisedRegistries := addresses("0x86013382f943c6214e1433d1e64936f4000925cb", "0x3269b830b61b3186dc6d2f57cab118e2fbc3e2df")
	return Deployment{
		ChainID:          1,
		OldRegistry:      at("0x314159265dd8dbb310642f98f50c066173c1259b", 3_327_417),
		Registry:         at(registry, 9_380_380),
		AuctionRegistrar: at("0x6090a6e47849629b7245dfa1ca21d94cd15878ef", 3_605_331),
		OldRegistrar:     at("0xfac7bea255a6990f749363002136af6556b31e04", 7_666_495),
		Registrar:        at(registrar, 9_380_410),
		Controllers: []Contract{
			at("0xf0ad5cad05e10572efceb849f6ff0c68f9700455", 7_666_495),
			at("0x699c7f511c9e2182e89f29b3bfb68bd327919d17", 7_666_495), // the auction of short names
			at("0xb22c1c159d12461ea124b0deb4b5b93020e6ad16", 8_659_893),
			at("0x283af0b28c62c092c9727f1ee09c02ca627eb7f5", 9_380_471),
			at("0x59e16fccd424cc24e280be16e11bcd56fb0ce547", 22_764_821),
			at("0xf55575bde5953ee4272d5ce7cdd924c74d8fa81a", 23_784_217), // renewals with a referrer
		},
		WrappedController:       at("0x253553366da8546fc250f225fe3d25d0c782303b", 16_925_618),
		Wrapper:                 at("0xd4416b13d2b3a9abae7acd5d6c2bbdbe25686401", 16_925_608),
		ReverseRegistrar:        at("0xa58e81fe9b61b5c3fe2afd33cf304c454abfc7cb", 16_925_606),
		DefaultReverseRegistrar: at("0x283f227c4bd38ece252c4ae7ece650b0e913f1f9", 22_764_819),
		DNSRegistrars: []Contract{
			at("0x58774bb8acd458a640af0b88238369a167546ef2", 9_380_380),
			at("0xb32cb5677a7c971689228ec835800432b339ba2b", 19_027_588),
			at("0x8284c9d6e7882fe1de49c79062a4c797f0988b3d", 19_027_588),
		},
		SubdomainRegistrar: at("0xe65d8aaf34cb91087d1598e0a15b582f57f217d9", 9_380_459),
		Resolvers: addresses(
			"0x231b0ee14048e9dccd1d247744d114a4eb5e8e63", "0x4976fb03c32e5b8cfe2b6ccb31c09ba78ebaba41", resolver2025, resolverV2,
			"0xdaaf96c344f63131acadd0ea35170e7892d3dfba", "0x226159d592e2b063810a10ebf6dcbada94ed68b8", "0xd3ddccdd3b25a8a7423b5bee360a42146eb4baf3",
			"0x5ffc014343cd971b7eb70732021e26c35b744cc4", "0x1da022710df5002339274aadee8d58218e9d6ab5"),
		DefaultCoinResolvers:   addresses(resolver2025, resolverV2),
		DefaultReverseResolver: common.HexToAddress("0xa7d635c8de9a58a228aa69353a1699c7cc240dcf"),
		LegacyReverseResolver:  common.HexToAddress("0xa2c122be93b0074270ebee7f6b7292c7deb45047"),
		UniversalResolver:      common.HexToAddress(universalResolver),

		ETHRegistry:  at("0xf60aba43e1f7f3dab1186ff03b561401c9df85e2", 26_105_621),
		RootRegistry: at("0x2553c09be6447beffdb86fa622ad41fb8f77a91e", 26_183_742),
		V2Block:      26_282_117,
		V2Registrars: []Contract{
			at("0xd6d8369e55c94ae8afa714e6cf7ab5be54d5cc81", 26_183_999),
			at("0x56c447f308f463a01121c41e72b0e7e7557fcb68", 26_184_001), // renews names that have not moved
		},
		LockedMigration: common.HexToAddress("0x3cea18620883a69ed349b23328a3b6302598e51a"),
		Graveyard:       common.HexToAddress("0xda021a2c1c2f99574d861ef8c6fa745851beb7f6"),
		V1Resolver:      common.HexToAddress("0x394d8eb4a4fdf599384deab25f31d111d755c398"),
		V2Resolver:      common.HexToAddress("0x3071ad643ce4ed8b3d67b289845b45db82b068a4"),

		ProxyFactories:          addresses("0x77510ba162dfea3d8989e3f0928a691b345730d2", "0x6b9bcaad92b05ed24d3e01950048b73e8633053f"),
		ResolverImplementations: addresses("0x565b0f456a04ac9b48758190e90030623cff57c5"),
		RegistryImplementations: append(addresses(
			"0xfaa23592aca10a6d8875b18ea86954e8eb6d8d72", "0xc927bcaa77cd7be283518760896be0cf3cfbe08d",
			"0x664814f5bd5e6e617742029fa781bbee6c230dc0", "0x43d937f91ec7597c096a1e2e6b7cbd2ddcaeb23d"), revisedRegistries...),
		WrapperRegistryImplementations: addresses("0xe86a4ef4d7a210aaa1d6a9594fc7add7cd2cf888"),
		RevisedRegistries:              revisedRegistries,
	}
}

// Sepolia is ENS on the test chain. Its ENSv2 is redeployed often: this is the deployment of 7 December 2026.
func Sepolia() Deployment {
	const (
		resolver2025    = "0xe99638b40e4fff0129d56f03b55b6bbc4bbe49b5"
		resolverV2      = "0x744da9061f3bfb2e4fbfbc76d312b590126b471c"
		rootRegistry    = "0x256e2630f8d137066320be9c5cd8fa9766e428f0"
		ethRegistry     = "0x8883ad83d864b980e4e59616064435a3e4e13da0"
		userRegistry    = "0xfbf40d9eb1938c88609144c0307343a0ff42d1f1"
		wrapperRegistry = "0x5e3f47539c2f3792a8ebf71e420f957ddf07f5dc"
		v2Block         = 12_287_164
	)
	return Deployment{
		ChainID:     11155111,
		OldRegistry: at("0x94f523b8261b815b87effcf4d18e6abef18d6e4b", 3_702_721),
		Registry:    at(registry, 3_702_728),
		Registrar:   at(registrar, 3_702_731),
		Controllers: []Contract{
			at("0x7e02892cfc2bfd53a75275451d73cf620e793fc0", 3_790_197),
			at("0xfb3ce5d01e0f33f41dbb39035db9745962f1f968", 8_579_988),
		},
		WrappedController:       at("0xfed6a969aaa60e4961fcd3ebf1a2e8913ac65b72", 3_790_244),
		Wrapper:                 at("0x0635513f179d50a207757e05759cbd106d7dfce8", 3_790_153),
		ReverseRegistrar:        at("0xa0a1abcdae1a2a4a2ef8e9113ff0e02dd81dc0c6", 3_789_411),
		DefaultReverseRegistrar: at("0x4f382928805ba0e23b30cfb75fc9e848e82dfd47", 8_579_966),
		DNSRegistrars:           []Contract{at("0x5a07c75ae469bf3ee2657b588e8e6abac6741b4f", 5_010_952)},
		Resolvers:               addresses("0x8fade66b79cc9f707ab26799354482eb93a5b7dd", "0x8948458626811dd0c23eb25cc74291247077cc51", resolver2025, resolverV2),
		DefaultCoinResolvers:    addresses(resolver2025, resolverV2),
		UniversalResolver:       common.HexToAddress(universalResolver),

		ETHRegistry:  at(ethRegistry, v2Block),
		RootRegistry: at(rootRegistry, 12_287_094),
		V2Block:      v2Block,
		V2Registrars: []Contract{
			at("0xcb652d346b20cddeccae9083bcf4b3a0a7999e4c", 12_287_218),
			at("0x1deb5c9fbaeeaf507a812c955c62f456f439561c", v2Block), // renews names that have not moved
		},
		LockedMigration: common.HexToAddress("0x9d922711a70a824c56aeebf23cee08b016779d7f"),
		Graveyard:       common.HexToAddress("0x561645a7a1a12da2224fcafbce6f53ba12aa38d6"),
		V1Resolver:      common.HexToAddress("0x551480f1492c616526badad2c84ae3e13524c9f6"),
		V2Resolver:      common.HexToAddress("0x81cdbb344f99a3467f0c1e00a6a14b4998a68b11"),

		ProxyFactories:                 addresses("0x85dd30ad2f0ab38a1e30512ca086f2b64c37ec2e"),
		ResolverImplementations:        addresses("0x2d686e0a740e7bae291e2ebb342f0222a1ccfe9c"),
		RegistryImplementations:        addresses(userRegistry),
		WrapperRegistryImplementations: addresses(wrapperRegistry),
		RevisedRegistries:              addresses(rootRegistry, ethRegistry, userRegistry, wrapperRegistry),
	}
}

// From returns d with every contract starting at one block, as on a local chain. V2Block stays.
func (d Deployment) From(start int64) Deployment {
	for _, c := range []*Contract{
		&d.OldRegistry, &d.Registry, &d.AuctionRegistrar, &d.OldRegistrar, &d.Registrar, &d.WrappedController,
		&d.Wrapper, &d.ReverseRegistrar, &d.DefaultReverseRegistrar, &d.SubdomainRegistrar, &d.ETHRegistry, &d.RootRegistry,
	} {
		c.Start = start
	}
	for _, list := range []*[]Contract{&d.Controllers, &d.DNSRegistrars, &d.V2Registrars} {
		*list = slices.Clone(*list)
		for i := range *list {
			(*list)[i].Start = start
		}
	}
	return d
}

// Trusts says whether resolver is one of d's Resolvers.
func (d *Deployment) Trusts(resolver sluice.Address) bool {
	return slices.Contains(d.Resolvers, resolver)
}

// GetFirstUsableBlock returns the block before which the tables cannot say who owns a name.
func (d *Deployment) GetFirstUsableBlock() int64 { return max(d.Registry.Start, d.Registrar.Start) }

// IsTopRegistry reports whether address is the root or the .eth registry, whose code cannot change.
func (d *Deployment) IsTopRegistry(address sluice.Address) bool {
	return address != nobody && (address == d.ETHRegistry.Address || address == d.RootRegistry.Address)
}
