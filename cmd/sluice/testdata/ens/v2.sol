// SPDX-License-Identifier: MIT
// Stand-ins for ENSv2's contracts: the same events and getters, with no access control.
pragma solidity ^0.8.24;

function namehash(bytes calldata name) pure returns (bytes32) {
    uint256 size = uint8(name[0]);
    return size == 0 ? bytes32(0) : keccak256(abi.encode(namehash(name[1 + size:]), keccak256(name[1:1 + size])));
}

contract Proxy {
    event Upgraded(address indexed implementation);

    bytes32 constant SLOT = keccak256("implementation");

    function upgradeTo(address implementation) external {
        bytes32 slot = SLOT;
        assembly { sstore(slot, implementation) }
        emit Upgraded(implementation);
    }

    fallback(bytes calldata data) external returns (bytes memory) {
        bytes32 slot = SLOT;
        address implementation;
        assembly { implementation := sload(slot) }
        (bool ok, bytes memory result) = implementation.delegatecall(data);
        require(ok);
        return result;
    }
}

contract Factory {
    event ProxyDeployed(address indexed sender, address indexed proxyAddress, uint256 salt, address implementation);

    function deployProxy(address implementation, bytes[] calldata initializers) external {
        Proxy proxy = new Proxy();
        proxy.upgradeTo(implementation);
        for (uint256 i; i < initializers.length; i++) {
            (bool ok, ) = address(proxy).call(initializers[i]);
            require(ok);
        }
        emit ProxyDeployed(msg.sender, address(proxy), 0, implementation);
    }
}

contract Resolver {
    event Linked(uint256 indexed recordId, bytes32 indexed node, bytes name);
    event AddressUpdated(uint256 indexed recordId, uint256 coinType, bytes addressBytes);
    event NameUpdated(uint256 indexed recordId, string primaryName);

    uint256 recordCount;
    mapping(bytes32 => uint256) recordIds;
    mapping(uint256 => address) addresses;
    mapping(uint256 => string) names;

    function ensureRecord(bytes calldata name) internal returns (uint256 id) {
        id = recordIds[namehash(name)];
        if (id == 0) {
            id = recordIds[namehash(name)] = ++recordCount;
            emit Linked(id, namehash(name), name);
        }
    }

    function setAddress(bytes calldata name, address value) public {
        uint256 id = ensureRecord(name);
        addresses[id] = value;
        emit AddressUpdated(id, 60, abi.encodePacked(value));
    }

    function setName(bytes calldata name, string calldata value) external {
        uint256 id = ensureRecord(name);
        names[id] = value;
        emit NameUpdated(id, value);
    }

    function resolve(bytes calldata name, bytes calldata data) public view virtual returns (bytes memory) {
        uint256 id = recordIds[namehash(name)];
        if (id == 0) id = recordIds[0];
        if (bytes4(data) == bytes4(keccak256("addr(bytes32)"))) return abi.encode(addresses[id]);
        return abi.encode(bytes4(data) == bytes4(keccak256("name(bytes32)")) ? names[id] : "");
    }
}

// Logs what a Resolver does, and resolves to fixed values.
contract CustomResolver is Resolver {
    function resolve(bytes calldata, bytes calldata data) public pure override returns (bytes memory) {
        if (bytes4(data) == bytes4(keccak256("addr(bytes32)"))) return abi.encode(address(0xF1ED));
        return abi.encode(bytes4(data) == bytes4(keccak256("name(bytes32)")) ? "fixed.eth" : "");
    }

    function overwriteAddress(uint256 id) external { addresses[id] = address(0xF1ED); }

    event NameChanged(bytes32 indexed node, string name);

    function logName(bytes32 node, string calldata name) external { emit NameChanged(node, name); }
}

contract Registry {
    event LabelRegistered(uint256 indexed tokenId, bytes32 indexed labelHash, string label, address owner, uint64 expiry, address indexed sender);
    event SubregistryUpdated(uint256 indexed tokenId, address indexed subregistry, address indexed sender);
    event ResolverUpdated(uint256 indexed tokenId, address indexed resolver, address indexed sender);

    struct Entry { address owner; address subregistry; address resolver; }
    mapping(string => Entry) entries;

    function register(string calldata label, address owner, address subregistry, address resolver) external {
        entries[label] = Entry(owner, subregistry, resolver);
        uint256 id = findTokenId(label);
        emit LabelRegistered(id, keccak256(bytes(label)), label, owner, findExpiry(label), msg.sender);
        if (subregistry != address(0)) emit SubregistryUpdated(id, subregistry, msg.sender);
        if (resolver != address(0)) emit ResolverUpdated(id, resolver, msg.sender);
    }

    function findTokenId(string calldata label) public pure returns (uint256) { return uint256(keccak256(bytes(label))) >> 32 << 32; }
    function findExpiry(string calldata) public pure returns (uint64) { return 4e9; }
    function findOwner(string calldata label) external view virtual returns (address) { return entries[label].owner; }
    function getResolver(string calldata label) external view virtual returns (address) { return entries[label].resolver; }
    function getSubregistry(string calldata label) external view returns (address) { return entries[label].subregistry; }
}

// Logs what a Registry does, and gives every label the same owner and resolver.
contract CustomRegistry is Registry {
    address immutable resolver;

    constructor(address resolver_) { resolver = resolver_; }

    function findOwner(string calldata) external pure override returns (address) { return address(0xF1ED); }
    function getResolver(string calldata) external view override returns (address) { return resolver; }
}

contract EmptyRegistry {
    function getResolver(string calldata) external pure returns (address) {}
    function getSubregistry(string calldata) external pure returns (address) {}
}

interface RegistryV1 {
    function resolver(bytes32 node) external view returns (address);
}

contract UniversalResolver {
    error ResolverNotFound(bytes name);

    Registry immutable root;
    RegistryV1 immutable registryV1;
    address immutable v1Resolver;

    constructor(Registry root_, RegistryV1 registryV1_, address v1Resolver_) { (root, registryV1, v1Resolver) = (root_, registryV1_, v1Resolver_); }

    function findResolver(bytes calldata name) internal view returns (Registry registry, address resolver) {
        uint256 size = uint8(name[0]);
        if (size == 0) return (root, address(0));
        (registry, resolver) = findResolver(name[1 + size:]);
        if (address(registry) == address(0)) return (registry, resolver);
        address own = registry.getResolver(string(name[1:1 + size]));
        return (Registry(registry.getSubregistry(string(name[1:1 + size]))), own == address(0) ? resolver : own);
    }

    function findOwner(bytes calldata name) external view returns (address) {
        uint256 size = uint8(name[0]);
        (Registry parent, ) = findResolver(name[1 + size:]);
        return address(parent) == address(0) ? address(0) : parent.findOwner(string(name[1:1 + size]));
    }

    function resolve(bytes calldata name, bytes calldata data) external view returns (bytes memory, address resolver) {
        (, resolver) = findResolver(name);
        if (resolver == v1Resolver) resolver = registryV1.resolver(namehash(name));
        if (resolver == address(0)) revert ResolverNotFound(name);
        if (bytes4(data) != bytes4(keccak256("multicall(bytes[])"))) return (Resolver(resolver).resolve(name, data), resolver);
        bytes[] memory calls = abi.decode(data[4:], (bytes[]));
        for (uint256 i; i < calls.length; i++) calls[i] = Resolver(resolver).resolve(name, calls[i]);
        return (abi.encode(calls), resolver);
    }
}
