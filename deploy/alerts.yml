# Prometheus alert rules to start from. Set the block counts to suit your chains.
groups:
  - name: sluice
    rules:
      - alert: SluiceDatabaseDown
        expr: sluice_database_up == 0
        for: 2m
        annotations:
          summary: "{{ $labels.instance }} cannot read its database"

      - alert: SluiceProblem
        expr: max by (chain) (sluice_problem) == 1
        for: 2m
        annotations:
          summary: "{{ $labels.chain }} is not advancing; `sluice status` gives the cause"

      - alert: SluiceHeadStalled
        expr: max by (chain) (changes(sluice_head_block[10m])) == 0
        for: 5m
        annotations:
          summary: "No new block of {{ $labels.chain }}: its endpoints are down or stuck, or nothing is indexing"

      - alert: SluiceFallingBehind
        expr: max by (chain) (sluice_lag_blocks > 100 and deriv(sluice_lag_blocks[10m]) >= 0)
        for: 10m
        annotations:
          summary: "{{ $labels.chain }} is {{ $value }} blocks behind and not gaining"

      - alert: SluiceChecksBehind
        expr: max by (chain) (sluice_indexed_block - sluice_verified_block > 1000 and changes(sluice_verified_block[15m]) == 0)
        for: 5m
        annotations:
          summary: "The checks of {{ $labels.chain }} have stalled"

      - alert: SluiceEndpointDistrusted
        expr: max by (chain) (sluice_distrusted_endpoints) > 0
        annotations:
          summary: "An endpoint of {{ $labels.chain }} has omitted logs; its rows are verified again, at a higher RPC cost"

      - alert: SluiceEndpointFailing
        expr: |
          sum by (chain, endpoint) (rate(sluice_rpc_calls_total{outcome!="ok"}[10m]))
            / sum by (chain, endpoint) (rate(sluice_rpc_calls_total[10m])) > 0.25
        for: 10m
        annotations:
          summary: "Over a quarter of the calls to {{ $labels.endpoint }} fail"

      - alert: SluiceUndecodedLogs
        expr: increase(sluice_rows_written_total{table="_undecoded"}[1h]) > 0
        annotations:
          summary: "Logs on {{ $labels.chain }} did not decode; the table _undecoded has the reasons"

      - alert: SluiceFeedFailing
        expr: max by (feed) (sluice_feed_problem) == 1
        for: 5m
        annotations:
          summary: "Feed {{ $labels.feed }} cannot deliver, and holds back `keep`; `sluice status` gives the cause"

      - alert: SluiceFeedFallingBehind
        expr: max by (feed, chain) (sluice_feed_lag_blocks > 100 and deriv(sluice_feed_lag_blocks[10m]) >= 0)
        for: 10m
        annotations:
          summary: "Feed {{ $labels.feed }} is {{ $value }} blocks behind on {{ $labels.chain }} and not gaining"
