package gen

import (
	"encoding/binary"
	"slices"

	"github.com/ethereum/go-ethereum/common"

	"sluice/internal/devchain/ledger"
)

const (
	customers = 40
	dollar    = 1_000_000 // the token has six decimals
	day       = 24 * 60 * 60
)

// lending is the "loans" workload: Lender lends Token to a few dozen customers,
// who also pay each other.
type lending struct {
	through uint64 // the block that the rest describes
	lastID  uint64
	open    []loan
}

type loan struct {
	id, amount uint64
	borrower   common.Address
}

func (l *lending) fill(d *draft) {
	d.hasEvents, l.through = true, d.number
	if d.number == 1 {
		d.mintToEveryone()
	}
	d.payments(d.between(1, 3))
	// The more loans are open, the likelier one closes, so their number levels off.
	if i := d.IntN(200); i < len(l.open) {
		d.closeLoan(l.open[i])
		l.open = slices.Delete(l.open, i, i+1)
	}
	if d.percent(40) {
		l.lastID++
		lent := loan{l.lastID, uint64(d.between(1, 200)) * 100 * dollar, d.customer(d.zipf(customers))}
		l.open = append(l.open, lent)
		d.openLoan(lent)
	}
}

// resume makes the next block follow block parent of the canonical chain.
func (l *lending) resume(v ledger.View, parent uint64) {
	if l.through == parent {
		return
	}
	*l = lending{through: parent}
	for m := range v.Logs(&ledger.Filter{Addresses: ledger.NewSet(Lender)}, 0, parent) {
		topics := &m.Log().Topics
		id := binary.BigEndian.Uint64(topics[1][24:])
		if topics[0] == loanCreatedTopic {
			l.lastID = id
			l.open = append(l.open, loan{id, binary.BigEndian.Uint64(m.Data()[24:]), common.BytesToAddress(topics[2][:])})
		} else {
			l.open = slices.DeleteFunc(l.open, func(o loan) bool { return o.id == id })
		}
	}
}

func (d *draft) customer(rank int) common.Address {
	if rank == 0 {
		return Borrower
	}
	return common.Address(derive(d.seed, "customer", uint64(rank)).Bytes())
}

// mintToEveryone gives far more than anyone spends, so that balances stay positive.
func (d *draft) mintToEveryone() {
	tx := d.call(Token, d.calldata(2))
	tx.transfer(common.Address{}, Lender, 1_000_000_000*dollar)
	for rank := range customers {
		tx.transfer(common.Address{}, d.customer(rank), 10_000_000*dollar)
	}
}

func (d *draft) payments(n int) {
	tx := d.call(Token, d.calldata(2))
	for range n {
		from, amount := d.customer(d.IntN(customers)), uint64(d.between(100, 200_000))*dollar/100
		if d.percent(10) {
			tx.emit(Token, words(uintWord(amount)), approvalTopic, word(from), word(Lender))
		} else {
			tx.transfer(from, d.customer(d.IntN(customers)), amount)
		}
	}
}

func (d *draft) openLoan(l loan) {
	tx, due := d.call(Lender, d.calldata(2)), d.time+uint64(d.between(7, 90))*day
	tx.transfer(Lender, l.borrower, l.amount)
	tx.emit(Lender, words(uintWord(l.amount), uintWord(due)), loanCreatedTopic, uintWord(l.id), word(l.borrower))
}

// closeLoan has the borrower repay with interest, or a liquidator pay the debt
// and seize more than that in collateral.
func (d *draft) closeLoan(l loan) {
	tx := d.call(Lender, d.calldata(1))
	if d.percent(12) {
		liquidator := d.customer(customers - 1 - d.IntN(3))
		tx.transfer(liquidator, Lender, l.amount)
		seized := l.amount + l.amount/10
		tx.transfer(l.borrower, liquidator, seized)
		tx.emit(Lender, words(uintWord(seized)), loanLiquidatedTopic, uintWord(l.id), word(liquidator))
		return
	}
	repaid := l.amount + l.amount/100
	tx.transfer(l.borrower, Lender, repaid)
	tx.emit(Lender, words(uintWord(repaid)), loanRepaidTopic, uintWord(l.id), word(l.borrower))
}

func (tx *draftTx) transfer(from, to common.Address, amount uint64) {
	tx.emit(Token, words(uintWord(amount)), transferTopic, word(from), word(to))
}
