"""How each indexer is installed, tuned and started."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import urllib.parse
from pathlib import Path

from . import configs
from .jobs import BENCH, JOBS, Run
from .process import Command

Settings = dict[str, int]

# Each peer's own defaults, which the jobs at the head use. sluice is given no setting at all.
STOCK: dict[str, Settings] = {
    "ponder": {"RPC_COPIES": 1, "LOG_RANGE": 0},
    "envio": {"BATCH_SIZE": 5000, "LOG_RANGE": 10000},
    "squid": {"CONFIRMATIONS": 75, "RATE_LIMIT": 0},
    "shovel": {"BATCH_SIZE": 1, "CONCURRENCY": 1},
}
# The fastest settings found for each backfill.
TUNED: dict[tuple[str, str], Settings] = {
    **{("envio", job): {"BATCH_SIZE": 50000} for job in ("events", "balances", "wide")},
    **{("ponder", job): {"RPC_COPIES": 50, "LOG_RANGE": 200} for job in ("events", "balances", "factory", "graphql")},
    **{("shovel", job): {"BATCH_SIZE": 1000, "CONCURRENCY": 4} for job in ("events", "wide", "contracts", "chains")},
    ("shovel", "factory"): {"BATCH_SIZE": 2000, "CONCURRENCY": 4},
    ("shovel", "sparse"): {"BATCH_SIZE": 5000, "CONCURRENCY": 4},
    ("shovel", "blocks"): {"BATCH_SIZE": 100, "CONCURRENCY": 4},
}
# Backfills on the hosted profile must stay within its limits.
HOSTED: dict[str, Settings] = {
    "shovel": {"BATCH_SIZE": 100, "CONCURRENCY": 1},
    "ponder": {"RPC_COPIES": 5, "LOG_RANGE": 150},
}
NODE = ["node", "--max-old-space-size=8192", "--require", str(BENCH / "loopback.cjs")]


def settings_of(run: Run, profile: str) -> dict[str, str]:
    settings = STOCK.get(run.peer, {})
    if not run.stock and not JOBS[run.job].live:
        settings = settings | TUNED.get((run.peer, run.job), {})
        if profile == "hosted":
            settings |= HOSTED.get(run.peer, {})
    return {name: str(value) for name, value in settings.items()} | dict(run.settings)


def version_of(peer: str) -> str | None:
    manifest = BENCH / peer / "package.json"
    if not manifest.exists():
        return None
    return str(json.loads(manifest.read_text())["dependencies"]["@subsquid/evm-processor" if peer == "squid" else peer])


def binary(variable: str) -> str:
    path = shutil.which(os.environ.get(variable, "")) or sys.exit(f"set {variable} to the path of a {variable.lower()} binary")
    return os.path.abspath(path)


def build_handler(scratch: Path) -> str:
    """Builds the example within this module, so with the same dependencies as sluice."""
    program = str(scratch / "balances")
    subprocess.run(["go", "build", "-o", program, "examples/handler/main.go"], cwd=BENCH.parent, check=True)
    return program


def sluice(job: str, env: dict[str, str], scratch: Path, *words: str, handler: str | None = None) -> Command:
    config = BENCH / "sluice" / f"{job if job == 'balances' and not handler else JOBS[job].project}.yaml"
    if job in ("wide", "contracts", "chains"):
        config = scratch / "sluice.yaml"
        config.write_text(json.dumps(configs.sluice(job, env)))
    return Command(
        [handler or binary("SLUICE"), *words, "--config", str(config), "--listen", f"127.0.0.1:{env['HTTP_PORT']}"],
        env | {"RPC_URL": env["WS_URL"] or env["RPC_URL"]})


def ponder(word: str, env: dict[str, str]) -> Command:
    return Command(
        NODE + ["node_modules/ponder/dist/esm/bin/ponder.js", word, "--schema", "public", "-H", "127.0.0.1"],
        env | {"PORT": env["HTTP_PORT"], "PONDER_TELEMETRY_DISABLED": "1"}, install("ponder"))


def server_of(run: Run, env: dict[str, str], scratch: Path) -> Command:
    """Returns what serves the stored rows, and indexes nothing."""
    return ponder("serve", env) if run.peer == "ponder" else sluice(run.job, env, scratch, "serve")


def command_of(run: Run, env: dict[str, str], scratch: Path) -> Command:
    """Returns what starts a peer, after installing it if need be."""
    project, port = JOBS[run.job].project, env["HTTP_PORT"]
    if run.peer == "sluice":
        handler = build_handler(scratch) if run.handler else None
        return sluice(run.job, env | {"START": env["START_BLOCK"]}, scratch, "run", *(["--once"] if run.once else []), handler=handler)
    if run.peer == "shovel":
        config = scratch / "shovel.json"
        config.write_text(json.dumps(configs.shovel(run.job, env)))
        return Command([binary("SHOVEL"), "-config", str(config), "-l", f"127.0.0.1:{port}"], env)
    if run.peer == "ponder":
        return ponder("start", env)

    folder = install(run.peer)
    if run.peer == "squid":
        words, extra = ["lib/main.js"], {"DB_URL": env["DATABASE_URL"], "PROMETHEUS_PORT": port}
    else:
        words = ["node_modules/envio/bin.mjs", "start", "--config", f"{project}.yaml"]
        extra = envio_variables(env["DATABASE_URL"], port)
    return Command(NODE + words, env | extra, folder)


def envio_variables(database_url: str, port: str) -> dict[str, str]:
    db = urllib.parse.urlsplit(database_url)
    return {
        "ENVIO_PG_HOST": db.hostname or "127.0.0.1",
        "ENVIO_PG_PORT": str(db.port or 5432),
        "ENVIO_PG_USER": db.username or "postgres",
        "ENVIO_PG_PASSWORD": urllib.parse.unquote(db.password or "unused"),
        "ENVIO_PG_DATABASE": db.path[1:],
        "ENVIO_INDEXER_PORT": port,
        "ENVIO_HASURA": "false",
        # Only the terminal UI calls the vendor; its address is replaced all the same.
        "ENVIO_TUI": "false",
        "ENVIO_APP": f"http://127.0.0.1:{port}",
    }


def install(peer: str) -> Path:
    """Copies an npm project to the cache folder, installs it there and returns that folder."""
    node = subprocess.getoutput("node -p process.versions.node")
    if not node[:1].isdigit() or int(node.split(".")[0]) < 26:
        sys.exit(f"{peer} needs Node.js 26 or newer on PATH, not: {node}")
    source = BENCH / peer
    cache = Path(os.environ.get("PEERS_CACHE") or Path.home() / ".cache" / "indexer-peers")
    folder = cache / f"{peer}-{hashlib.sha256((source / 'package.json').read_bytes()).hexdigest()[:8]}"
    for file in filter(Path.is_file, source.rglob("*")):
        copy = folder / file.relative_to(source)
        # Rewriting an unchanged file would make the peer compile it again.
        if not copy.exists() or copy.read_bytes() != file.read_bytes():
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(file.read_bytes())
    if not (folder / ".installed").exists():
        subprocess.run(
            ["npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"],
            cwd=folder, stdout=sys.stderr, check=True)
        (folder / ".installed").touch()
    return folder
