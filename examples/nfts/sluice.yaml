# Who owns each token of an ERC-721 collection, and how many of each ERC-1155 item.
chains:
  mainnet:
    id: ${CHAIN_ID:-1}
    rpc: ${RPC_URL}

contracts:
  nft:
    address: ${ERC721:-0xBC4CA0EdA7647A8aB7C2061c2E118A18a936f13D}  # Bored Ape Yacht Club
    start: ${START:-11000000}
    events:
      - Transfer(address indexed from, address indexed to, uint256 indexed tokenId)
  item:
    address: ${ERC1155:-0x76BE3b62873462d2142405439777e971754E8E77}  # Parallel
    start: ${START:-11000000}
    events:
      - TransferSingle(address indexed operator, address indexed from, address indexed to, uint256 id, uint256 amount)
      - TransferBatch(address indexed operator, address indexed from, address indexed to, uint256[] ids, uint256[] amounts)

rollups:
  # A burnt token belongs to the zero address.
  owners:
    select: select chain_id, block_number, log_index, address, token_id, "to" as owner from nft_transfer
    key: [address, token_id]
    merge: {owner: last}
    index: [owner]
    route: /owners
  holdings:
    select: |
      select chain_id, block_number, log_index, address, id, holder, balance
      from (
        select chain_id, block_number, log_index, address, "from", "to", id, amount from item_transfer_single
        union all
        select chain_id, block_number, log_index, address, "from", "to", id, amount
        from item_transfer_batch, unnest(ids, amounts) as batch (id, amount)
      ) moves, lateral (values ("to", amount), ("from", -amount)) as sides (holder, balance)
    key: [address, id, holder]
    merge: {balance: sum}
    index: [holder]
    route: /holdings
