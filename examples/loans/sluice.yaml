# Loans with their status. The contracts are those of the chain that `sluice demo` generates.
chains:
  demo:
    id: 1
    rpc: ${RPC_URL}

contracts:
  lender:
    address: 0x5FbDB2315678afecb367f032d93F642f64180aa3
    start: 1
    events:
      - LoanCreated(uint256 indexed loanId, address indexed borrower, uint256 amount, uint64 due)
      - LoanRepaid(uint256 indexed loanId, address indexed borrower, uint256 amount)
      - LoanLiquidated(uint256 indexed loanId, address indexed liquidator, uint256 seized)
  token:
    address: 0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48
    start: 1
    events:
      - Transfer(address indexed from, address indexed to, uint256 value)

rollups:
  closed_loans:
    select: |
      select chain_id, block_number, log_index, loan_id, 'repaid' as status from lender_loan_repaid
      union all
      select chain_id, block_number, log_index, loan_id, 'liquidated' from lender_loan_liquidated
    key: [loan_id]
    merge: {status: last}

views:
  loans:
    select: |
      select l.*, coalesce(c.status, 'open') as status
      from lender_loan_created l left join closed_loans c using (chain_id, loan_id)
    key: [chain_id, block_number, log_index]
    route: /loans
