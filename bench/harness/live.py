"""Jobs at the head of the chain."""

import statistics
import time
from time import monotonic as now

from .goal import Goal, goal_of
from .jobs import Json, Run
from .postgres import Session
from .process import Indexer
from .rig import Rig
from .watcher import Watcher


class Live:
    def __init__(self, run: Run, db: Session, rig: Rig, indexer: Indexer) -> None:
        self.run, self.db, self.rig, self.indexer = run, db, rig, indexer
        self.watcher = Watcher(db, self.goal().count_sql, interval=0.001)

    def goal(self) -> Goal:
        return goal_of(self.run, self.rig)

    def measure(self) -> Json:
        caught_up = self.settles(self.run.cap)
        self.mine(8, 1)  # a subscriber only catches up as new blocks arrive
        if not (caught_up and self.settles(self.run.cap)):
            return {"complete": False, "error": "did not reach the head"}
        self.rig("rig_stats", True)
        result = {"head": self.latency, "reorg": self.reorg, "shorten": self.shorten}.get(self.run.job, self.fault)()
        self.settles(20)
        return {"complete": True, **result, "rows": self.watcher.rows, "expected_rows": self.goal().rows}

    def settles(self, seconds: float) -> bool:
        """Waits until the tables agree with the chain."""
        goal, deadline = self.goal(), now() + seconds
        while now() < deadline and self.indexer.running():
            self.watcher.poll()
            if self.watcher.rows == goal.rows:
                if goal.met(self.db):
                    return True
                time.sleep(0.1)
        return False

    def mine(self, blocks: int, interval: float) -> None:
        for _ in range(blocks):
            self.rig("rig_mine", 1)
            time.sleep(interval)

    def latency(self) -> Json:
        # A little over 2 s, so that blocks do not stay in step with a 1 s poller.
        blocks, interval, start = 15, 2 + 1 / 15, now()
        mined: list[tuple[float, int]] = []  # when, and the rows there should then be
        delays: list[float] = []
        while len(delays) < blocks and now() < start + blocks * interval + 20:
            if len(mined) < blocks and now() >= start + len(mined) * interval:
                self.rig("rig_mine", 1)
                mined.append((now(), self.goal().rows))
            self.watcher.poll()
            while len(delays) < len(mined) and self.watcher.rows >= mined[len(delays)][1]:
                delays.append(round(1000 * (self.watcher.rows_at - mined[len(delays)][0]), 1))
        summary = {"min_ms": min(delays), "median_ms": statistics.median(delays), "max_ms": max(delays)} if delays else {}
        return {"complete": len(delays) == blocks, "blocks_seen": len(delays), **summary}

    def replace_tip(self, depth: int, length: int, blocks_after: int) -> Json:
        self.mine(15, 0.3)
        self.settles(20)
        self.rig("rig_reorg", depth, length)
        started = now()
        repaired = round(now() - started, 2) if self.settles(12) else None
        self.mine(blocks_after, 1)
        return {"repaired_before_next_block_seconds": repaired}

    def reorg(self) -> Json:
        return self.replace_tip(12, 13, blocks_after=3)

    def shorten(self) -> Json:
        return self.replace_tip(12, 4, blocks_after=12)

    def fault(self) -> Json:
        self.rig("rig_fault", {self.run.job: 0.3})
        try:
            self.mine(20, 1)
        finally:
            self.rig("rig_fault", {})
        self.mine(5, 1)
        return {}
