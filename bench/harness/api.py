"""The latency of filtered pages, as one client on a keep-alive connection sees it."""

import contextlib
import http.client
import json
import random
import statistics
import sys
import time
import urllib.parse
from time import monotonic as now
from typing import NamedTuple

from .jobs import Json
from .postgres import Session
from .process import Indexer

PAGE = 100
REPEATS = 100


class Page(NamedTuple):
    ms: float
    rows: int
    next_cursor: str | None


class Client:
    def __init__(self, port: int) -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)

    def send(self, path: str, body: str = "") -> tuple[int, bytes]:
        if body:
            self.connection.request("POST", path, body, {"Content-Type": "application/json"})
        else:
            self.connection.request("GET", path)
        response = self.connection.getresponse()
        return response.status, response.read()

    def await_ready(self, server: Indexer, path: str = "/readyz") -> None:
        while server.running() and now() < server.started + 30:
            with contextlib.suppress(ConnectionError):
                if self.send(path)[0] == 200:
                    return
            self.connection.close()
            time.sleep(0.05)
        sys.exit("the server did not become ready: see its output with --log")

    def page(self, holder: str, cursor: str | None = None) -> Page:
        query = {"from": holder, "limit": PAGE, **({"cursor": cursor} if cursor else {})}
        path = "/v1/tables/token_transfer?" + urllib.parse.urlencode(query)
        started = now()
        status, body = self.send(path)
        ms = 1000 * (now() - started)
        answer = json.loads(body) if status == 200 else sys.exit(f"{path}: {status} {body[:500]!r}")
        if any(row["from"] != holder for row in answer["data"]):
            sys.exit(f"{path}: a row is of another holder")
        return Page(ms, len(answer["data"]), answer["next_cursor"] if answer["has_more"] else None)


def busy_holders(db: Session) -> dict[str, int]:
    """Returns the senders that fill a page, with their rows."""
    lines = db.query(f"""
        select '0x' || encode("from", 'hex'), count(*) from sluice.token_transfer
        group by "from" having count(*) >= {PAGE} order by 1""").split()
    return {holder: int(rows) for holder, rows in (line.split("|") for line in lines)}


def measure(db: Session, server: Indexer, port: int) -> Json:
    holders, client = busy_holders(db), Client(port)
    if len(holders) < 2:
        sys.exit(f"too few holders have {PAGE} rows: raise the scale")
    client.await_ready(server)
    pages = [client.page(holder) for holder in random.Random(1).sample(list(holders), len(holders))]
    if any(page.rows != PAGE for page in pages):
        sys.exit("a holder's first page is not full")
    times = [page.ms for page in pages]
    busiest = max(holders, key=holders.__getitem__)
    return {
        "holders": len(holders),
        "median_ms": round(statistics.median(times), 2),
        "p99_ms": round(statistics.quantiles(times, n=100, method="inclusive")[98], 2),
        **first_and_last(client, busiest, holders[busiest]),
    }


def first_and_last(client: Client, holder: str, rows: int) -> Json:
    """Compares the first page with the last full one, since a short page is quicker anyway."""
    cursors: list[str | None] = [None]
    seen = 0
    while seen <= rows:
        page = client.page(holder, cursors[-1])
        seen += page.rows
        if not page.next_cursor:
            break
        cursors.append(page.next_cursor)
    if seen != rows:
        sys.exit(f"the pages of {holder} hold {seen} rows, but the table has {rows}")
    last = cursors[rows // PAGE - 1]
    firsts, lasts = zip(*((client.page(holder).ms, client.page(holder, last).ms) for _ in range(REPEATS)))
    return {
        "pages": len(cursors),
        "first_page_ms": round(statistics.median(firsts), 2),
        "last_page_ms": round(statistics.median(lasts), 2),
    }
