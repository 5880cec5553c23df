package api

import (
	"net/http"
	"testing"
)

func TestReadersNoticeTheCommitsThatARestoreHasLost(t *testing.T) {
	const pages, stream = "/v1/tables/payments?order=block_number&cursor=", "/v1/tables/payments/stream?cursor="
	f := serving(t, payments, 1)
	kept, lost, replacement := payment(1, 1, 0, 7), payment(1, 2, 0, 8), payment(1, 2, 0, 9)
	f.insert(payments, kept)
	restore := func() {
		f.sql(`set session_replication_role = replica;
			delete from sluice._chains; delete from sluice._cursors; delete from sluice._timelines; delete from sluice.payments where block_number > 1;
			insert into sluice._chains table backup_chains; insert into sluice._cursors table backup_cursors`)
	}
	f.sql("create table backup_chains as table sluice._chains; create table backup_cursors as table sluice._cursors")
	intactCursor := get[page](f, pages).Cursor

	for range 2 { // The second restore loses a whole timeline.
		f.insert(payments, lost)
		l := f.listen(stream+intactCursor, "")
		l.next()
		cursor := get[page](f, pages).Cursor
		restore()
		f.insert(payments, replacement)

		f.refuses(request(pages+cursor), http.StatusConflict, "lost the commits of mainnet from block 2 on")
		f.listen(stream, l.id).hears(heardUnwind(1, 2), heardRow(replacement))
		f.listen(stream+cursor, "").hears(heardUnwind(1, 2), heardRow(replacement))
		same(t, "rows after an intact cursor", get[page](f, pages+intactCursor).Data, []record{replacement})
		f.sql("delete from sluice.payments where block_number > 1")
	}

	// A cursor of the current timeline is not unwound.
	f.insert(payments, replacement)
	next := payment(1, 3, 0, 7)
	l := f.listen(stream+get[page](f, pages).Cursor, "")
	f.insert(payments, next)
	l.hears(heardRow(next))
}
