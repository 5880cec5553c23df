# Every Uniswap V2 pair, with its tokens' symbols, its reserves and hourly candles.
chains:
  mainnet:
    id: ${CHAIN_ID:-1}
    rpc: ${RPC_URL}

contracts:
  factory:
    address: ${FACTORY:-0x5C69bEe701ef814a2B6a3EDD4B1652CB9cc5aA6f}
    start: ${START:-10000835}
    events:
      - PairCreated(address indexed token0, address indexed token1, address pair, uint256 ordinal)
  pair:
    factory: {contract: factory, event: PairCreated, field: pair}
    events:
      - Sync(uint112 reserve0, uint112 reserve1)
      - Swap(address indexed sender, uint256 amount0In, uint256 amount1In, uint256 amount0Out, uint256 amount1Out, address indexed to)

calls:
  tokens:
    select: select chain_id, block_number, unnest(array[token0, token1]) as address from factory_pair_created
    functions: ["symbol() returns (string)", "decimals() returns (uint8)"]

rollups:
  reserves:
    select: select chain_id, block_number, log_index, address as pair, reserve0, reserve1 from pair_sync
    key: [pair]
    merge: {reserve0: last, reserve1: last}
  # Prices are in token1 for one token0, both in their smallest units.
  candles:
    select: |
      select chain_id, block_number, log_index, address as pair, date_trunc('hour', block_time) as hour,
             price as open, price as high, price as low, price as close,
             amount0_in + amount0_out as volume0, 1 as swaps
      from pair_swap,
           lateral (select (amount1_in + amount1_out) / nullif(amount0_in + amount0_out, 0) as price) traded
    key: [pair, hour]
    merge: {open: first, high: max, low: min, close: last, volume0: sum, swaps: sum}
    index: [pair]
    route: /candles

views:
  pairs:
    select: |
      select p.chain_id, p.block_number, p.log_index, p.pair,
             p.token0, t0.symbol as symbol0, t0.decimals as decimals0, r.reserve0,
             p.token1, t1.symbol as symbol1, t1.decimals as decimals1, r.reserve1
      from factory_pair_created p
      left join tokens t0 on (t0.chain_id, t0.address) = (p.chain_id, p.token0)
      left join tokens t1 on (t1.chain_id, t1.address) = (p.chain_id, p.token1)
      left join reserves r on (r.chain_id, r.pair) = (p.chain_id, p.pair)
    key: [chain_id, block_number, log_index]
    route: /pairs
