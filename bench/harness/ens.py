"""Timing the ENS index, and whether it slows down as its tables grow."""

import contextlib
from time import monotonic as now
from typing import NamedTuple

from . import backfill
from .goal import Goal
from .jobs import Json
from .postgres import QueryError, Session
from .process import Indexer
from .rig import Rig


class Progress(NamedTuple):
    block: int
    at: float


def until_exit(db: Session, rig: Rig, indexer: Indexer, goal: Goal, cap: float) -> Json:
    steps = watch(db, indexer, indexer.started + cap)
    result = backfill.until_exit(db, indexer, goal, cap)
    return result | rates(rig, steps) if result["complete"] else result


def watch(db: Session, indexer: Indexer, deadline: float) -> list[Progress]:
    """Notes when the handler's tables were first seen at each block."""
    steps: list[Progress] = []
    while indexer.running() and now() < deadline:
        with contextlib.suppress(QueryError):  # the view may not exist yet
            block = db.numbers("select max(indexed) from sluice._status where table_name = 'ens_domains'")[0]
            if block > (steps[-1].block if steps else 0):
                steps.append(Progress(block, now()))
        indexer.wait(now() + 0.1)
    return steps


def rates(rig: Rig, steps: list[Progress]) -> Json:
    """Each rate runs from commit to commit, over at least a fifth of the blocks. Too few commits give none."""
    last_block = rig("rig_info")["lastEventBlock"]
    fifth = last_block // 5
    steps = steps[:1 + sum(step.block < last_block for step in steps)]  # later blocks are empty
    first_ends = [step for step in steps if step.block >= steps[0].block + fifth]
    last_starts = [step for step in steps if step.block <= last_block - fifth]
    if not (first_ends and last_starts and first_ends[0].block <= last_starts[-1].block):
        return {}

    def rate(start: Progress, end: Progress) -> float:
        return int(rig("rig_expected", start.block + 1, end.block)["logs"]) / (end.at - start.at)

    first, last = rate(steps[0], first_ends[0]), rate(last_starts[-1], steps[-1])
    return {"first_fifth_per_second": round(first), "last_fifth_per_second": round(last), "last_over_first": round(last / first, 2)}
