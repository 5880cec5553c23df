"""A scratch PostgreSQL server, with the same settings for everyone."""

import contextlib
import os
import pwd
import secrets
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from .process import free_port

# Commits stay durable, as they are by default.
SETTINGS = """
listen_addresses = '127.0.0.1'
unix_socket_directories = ''
shared_buffers = 1GB
max_wal_size = 4GB
maintenance_work_mem = 256MB
"""


def program(name: str) -> str:
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    return shutil.which(name) or (str(debian[-1]) if debian else sys.exit(f"install PostgreSQL: {name} is not on PATH"))


@contextlib.contextmanager
def scratch_server() -> Iterator[str]:
    """Yields the URL of a superuser."""
    # PostgreSQL refuses to run as root.
    owner = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
    port, password = free_port(), secrets.token_hex(16)
    with tempfile.TemporaryDirectory(prefix="bench-postgres-") as folder:

        def call(name: str, *args: str) -> None:
            subprocess.run(
                [program(name), "-D", "data", *args], cwd=folder, check=True, stdout=subprocess.DEVNULL,
                user=owner.pw_uid if owner else None, group=owner.pw_gid if owner else None,
                extra_groups=[] if owner else None)

        Path(folder, "password").write_text(password)
        if owner:
            for path in (folder, Path(folder, "password")):
                os.chown(path, owner.pw_uid, owner.pw_gid)
        call("initdb", "-U", "postgres", "-A", "scram-sha-256", "--pwfile=password", "-E", "UTF8", "--no-locale", "--no-sync")
        with Path(folder, "data", "postgresql.conf").open("a") as conf:
            conf.write(f"{SETTINGS}port = {port}\n")
        call("pg_ctl", "start", "-l", "log")
        try:
            yield f"postgres://postgres:{password}@127.0.0.1:{port}/postgres"
        finally:
            call("pg_ctl", "stop", "-m", "immediate")
