database: ${DATABASE_URL}

chains:
  rig:
    id: 1
    rpc: ${RPC_URL}

ens:
  start: 0
