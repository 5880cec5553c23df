"""Counting rows without competing with the indexer for the database."""

import time
from time import monotonic as now

from .postgres import QueryError, Session


class Watcher:
    """The transaction snapshot is cheap to read and changes at every commit.

    Rows are counted only after such a change, and dated by it.
    """

    def __init__(self, db: Session, count_sql: str, interval: float = 0.01) -> None:
        self.db, self.count_sql, self.interval = db, count_sql, interval
        self.snapshot = self.counted_snapshot = ""
        self.history: list[tuple[float, str]] = []  # each snapshot, and when it was first seen
        self.error: str | None = None
        self.committed_at = self.rows_at = now()
        self.rows = 0
        self.cost = 0.0  # seconds that the last count took

    def poll(self, may_count: bool = True) -> bool:
        """Returns whether the rows were counted again."""
        time.sleep(self.interval)
        snapshot = self.db.query("select pg_current_snapshot()")
        if snapshot != self.snapshot:
            self.snapshot, self.committed_at = snapshot, now()
            self.history.append((self.committed_at, snapshot))
        if not may_count or snapshot == self.counted_snapshot:
            return False
        started = now()
        try:
            counted, rows = self.db.query(f"select pg_current_snapshot(), ({self.count_sql})").split("|")
            self.error = None
        except QueryError as error:  # the tables may not exist yet
            counted, rows, self.error = snapshot, "0", str(error)
        if counted != snapshot:
            self.snapshot, self.committed_at = counted, started
            self.history.append((started, counted))
        self.counted_snapshot, self.cost = counted, now() - started
        if int(rows) != self.rows:
            self.rows, self.rows_at = int(rows), self.committed_at
        return True

    def written_at(self, tables: list[str]) -> float:
        """Returns when the last transaction with a row in these tables was seen to have committed."""
        self.poll(may_count=False)
        every = " union all ".join(f"select xmin from {table}" for table in tables)
        writers = [int(xid) for xid in self.db.query(f"select string_agg(xmin::text, ' ') from (select distinct xmin from ({every}) e) d").split()]
        return next(seen for seen, snapshot in self.history if sees_all(snapshot, writers))


def sees_all(snapshot: str, transactions: list[int]) -> bool:
    _, next_id, running = snapshot.split(":")
    return max(transactions) < int(next_id) and set(running.split(",")).isdisjoint(map(str, transactions))
