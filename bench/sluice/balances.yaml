database: ${DATABASE_URL}

chains:
  rig:
    id: 1
    rpc: ${RPC_URL}

contracts:
  token:
    address: ${TOKEN}
    start: 1
    events:
      - Transfer(address indexed from, address indexed to, uint256 value)
      - Approval(address indexed owner, address indexed spender, uint256 value)

rollups:
  balances:
    select: |
      select chain_id, block_number, log_index, "to" as holder, value as balance from token_transfer
      union all
      select chain_id, block_number, log_index, "from", -value from token_transfer
    key: [holder]
    merge: {balance: sum}
