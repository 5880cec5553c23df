module example.com/balances

go 1.27

require sluice v0.0.0

replace sluice => ../..
