# The contracts and tables are declared in main.go.
chains:
  main:
    id: ${CHAIN_ID:-1}
    rpc: ${RPC_URL}
