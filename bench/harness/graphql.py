"""How many filtered pages a second a server gives, by GraphQL and by REST."""

import hashlib
import json
import shutil
import subprocess
import sys
import urllib.parse
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from .api import PAGE, Client
from .jobs import BENCH, Json
from .postgres import Session
from .process import Indexer, server_cpu

HOLDERS = 20  # the busiest
CONNECTIONS = 8
WARM_UP_SECONDS = 5  # Node compiles as it goes.
TURNS, TURN_SECONDS = 4, 2  # A server's APIs take turns, since a machine's speed drifts.

# Each row as block, log index, time, transaction, sender, recipient and amount.
Rows = list[list[str]]


@dataclass(frozen=True)
class Api:
    metric: str  # what its figures' names start with
    request: Callable[[str], tuple[str, str]]  # a holder's path, and the body if it is a POST
    items: Callable[[Json], list[Json]]
    fields: list[str]  # in the order of Rows


def by_graphql(query: str, fields: str) -> Api:
    return Api(
        "", lambda holder: ("/graphql", json.dumps({"query": query, "variables": {"holder": holder}})),
        lambda answer: list(answer["data"]["page"]["items"]), fields.split())


SLUICE_FIELDS = "blockNumber logIndex blockTime txHash from to value"
PONDER_FIELDS = "blockNumber logIndex blockTimestamp txHash sender recipient amount"
PAGE_INFO = "pageInfo { hasNextPage endCursor }"
APIS = {
    "sluice": [
        # With two more fields than Ponder's, so that it gives all that REST does.
        by_graphql(f"""query ($holder: Hex!) {{
            page: tokenTransfers(where: {{from: $holder}}, orderDirection: "desc", limit: {PAGE}) {{
                items {{ chainId address {SLUICE_FIELDS} }} {PAGE_INFO} }} }}""", SLUICE_FIELDS),
        Api("rest_", lambda holder: ("/v1/tables/token_transfer?" + urllib.parse.urlencode({"from": holder, "limit": PAGE}), ""),
            lambda answer: list(answer["data"]), "block_number log_index block_time tx_hash from to value".split()),
    ],
    "ponder": [
        by_graphql(f"""query ($holder: String!) {{
            page: transferEvents(where: {{sender: $holder}}, orderBy: "id", orderDirection: "desc", limit: {PAGE}) {{
                items {{ {PONDER_FIELDS} }} {PAGE_INFO} }} }}""", PONDER_FIELDS),
    ],
}
TRANSFERS = {
    "sluice": """select block_number, log_index, extract(epoch from block_time)::int8, sluice.hex(tx_hash),
                        sluice.hex("from") as sender, sluice.hex("to"), value from sluice.token_transfer""",
    "ponder": "select block_number, log_index, block_timestamp, tx_hash, sender, recipient, amount from transfer_event",
}


def measure(peer: str, db: Session, server: Indexer, port: int, scratch: Path) -> Json:
    if not shutil.which("wrk"):
        sys.exit("install wrk, which makes the load")
    if peer == "ponder":  # Its ids are in chain order, so this is sluice's index.
        db.query("create index on transfer_event (sender, id)")
    db.query("vacuum analyze")
    db.checkpoint()
    expected, client = newest_pages(db, TRANSFERS[peer]), Client(port)
    client.await_ready(server, "/readyz" if peer == "sluice" else "/health")
    loads = [Load(api, client, expected, scratch) for api in APIS[peer]]
    backend = db.numbers("select pg_backend_pid()")[0]
    for load in loads:
        load.run(WARM_UP_SECONDS)
    for load in loads * TURNS:
        load.time(lambda: server.usage().cpu_seconds, lambda: server_cpu(backend))
    return {
        "correct": all(load.correct for load in loads), "holders": len(expected),
        "answers": hashlib.sha256(json.dumps(expected).encode()).hexdigest()[:16],
        **{name: figure for load in loads for name, figure in load.figures().items()},
    }


def newest_pages(db: Session, transfers: str) -> dict[str, Rows]:
    holders = db.query(f"""
        select sender from ({transfers}) t group by 1 having count(*) > {PAGE} order by count(*) desc, 1 limit {HOLDERS}""").split()
    if len(holders) < 2:
        sys.exit(f"too few holders have over {PAGE} rows: raise the scale")
    page = f"select * from ({transfers}) t where sender = '%s' order by 1 desc, 2 desc limit {PAGE}"
    return {holder: [line.split("|") for line in db.query(page % holder).split()] for holder in holders}


def plain(value: object) -> str:
    """Gives a time in seconds, and any value as psql prints it."""
    text = str(value)
    return str(int(datetime.fromisoformat(text[:-1] + "+00:00").timestamp())) if text.endswith("Z") else text


class Load:
    """Checks each holder's page once, and then asks for them in turn."""

    def __init__(self, api: Api, client: Client, expected: dict[str, Rows], scratch: Path) -> None:
        self.api, self.port, self.correct = api, client.connection.port, True
        self.requests, self.seconds, self.cpu, self.postgres_cpu = 0, 0.0, 0.0, 0.0
        self.listing, sizes = scratch / f"{api.metric}requests", []
        for holder, rows in expected.items():
            status, body = client.send(*api.request(holder))
            if status != 200 or "errors" in (answer := json.loads(body)):
                sys.exit(f"the page of {holder}: {status} {body[:500]!r}")
            self.correct &= [[plain(item[field]) for field in api.fields] for item in api.items(answer)] == rows
            sizes.append(len(body))
        self.least_bytes = min(sizes)
        self.listing.write_text("".join("%s %s\n" % api.request(holder) for holder in expected))

    def run(self, seconds: int) -> Json:
        output = subprocess.run(
            ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "-s", str(BENCH / "harness" / "pages.lua"),
             f"http://127.0.0.1:{self.port}", "--", str(self.listing)], check=True, capture_output=True, text=True).stdout
        summary: Json = json.loads(output.splitlines()[-1])
        # A GraphQL error has status 200, but is short.
        self.correct &= summary["errors"] == 0 and summary["bytes"] >= summary["requests"] * self.least_bytes > 0
        return summary

    def time(self, cpu: Callable[[], float], postgres_cpu: Callable[[], float]) -> None:
        before, postgres_before = cpu(), postgres_cpu()
        summary = self.run(TURN_SECONDS)
        self.cpu += cpu() - before
        self.postgres_cpu += postgres_cpu() - postgres_before
        self.requests += summary["requests"]
        self.seconds += summary["microseconds"] / 1e6

    def figures(self) -> Json:
        requests = max(self.requests, 1)
        return {
            self.api.metric + "requests_per_second": round(self.requests / self.seconds),
            self.api.metric + "cpu_ms_per_request": round(1000 * self.cpu / requests, 3),
            self.api.metric + "postgres_ms_per_request": round(1000 * self.postgres_cpu / requests, 3),
        }
