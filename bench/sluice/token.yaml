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
