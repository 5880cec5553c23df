database: ${DATABASE_URL}

chains:
  rig:
    id: 1
    rpc: ${RPC_URL}

contracts:
  factory:
    address: ${FACTORY}
    start: 1
    events:
      - PairCreated(address indexed token0, address indexed token1, address pair, uint256 ordinal)
  pair:
    factory: {contract: factory, event: PairCreated, field: pair}
    events:
      - Swap(address indexed sender, uint256 amount0In, uint256 amount1In, uint256 amount0Out, uint256 amount1Out, address indexed to)
