database: ${DATABASE_URL}

chains:
  rig:
    id: 1
    rpc: ${RPC_URL}

blocks:
  start: 1
  include: [transactions, logs, receipts]
