# Every holder's balance of an ERC-20 token, USDC by default.
chains:
  mainnet:
    id: ${CHAIN_ID:-1}
    rpc: ${RPC_URL}

contracts:
  token:
    address: ${TOKEN:-0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48}
    start: ${START:-6082465}  # no later than its deployment, or the sums are wrong
    events:
      - Transfer(address indexed from, address indexed to, uint256 value)

rollups:
  # The zero address sends what is minted, so it holds minus the supply.
  balances:
    select: |
      select chain_id, block_number, log_index, "to" as holder, value as balance from token_transfer
      union all
      select chain_id, block_number, log_index, "from", -value from token_transfer
    key: [holder]
    merge: {balance: sum}
    index: [balance]
    route: /balances
