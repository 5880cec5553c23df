"""Talking to PostgreSQL, through psql so that Python needs no packages."""

import contextlib
import os
import subprocess
import sys
import urllib.parse
from collections.abc import Iterator


class QueryError(Exception):
    pass


class Session:
    """One long-lived psql, so that polling starts no processes."""

    END = "--end--"

    def __init__(self, url: str) -> None:
        # The password goes in the environment, where other users cannot read it.
        parts, env = urllib.parse.urlsplit(url), dict(os.environ)
        if parts.password:
            env["PGPASSWORD"] = urllib.parse.unquote(parts.password)
            url = url.replace(f":{parts.password}@", "@", 1)
        self.psql = subprocess.Popen(
            ["psql", "-XAtq", url], env=env, text=True, bufsize=1, start_new_session=True,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        self.query("set max_parallel_workers_per_gather = 0; set jit = off")

    def query(self, sql: str) -> str:
        assert self.psql.stdin and self.psql.stdout
        self.psql.stdin.write(f"{sql};\n\\echo {self.END} :ERROR\n")
        output = ""
        for line in self.psql.stdout:
            if not line.startswith(self.END):
                output += line
            elif line.split()[1] == "true":
                raise QueryError(output.strip())
            else:
                return output.strip()
        sys.exit("psql stopped: " + output.strip())

    def numbers(self, sql: str) -> list[int]:
        """Returns the one row of a query, with null as 0."""
        return [int(n.split(".")[0] or 0) for n in self.query(sql).split("|")]

    def agrees(self, sql: str, expected: list[int]) -> bool:
        try:
            return self.numbers(sql) == expected
        except QueryError:  # the tables may not exist
            return False

    def checkpoint(self) -> None:
        """Keeps earlier writes from being charged to what is timed next."""
        with contextlib.suppress(QueryError):  # needs a superuser
            self.query("checkpoint")

    def close(self) -> None:
        self.psql.communicate()


@contextlib.contextmanager
def scratch_database(admin_url: str, keep: bool = False) -> Iterator[str]:
    """Yields the URL of a new, empty database."""
    name = f"bench_{os.getpid()}"
    with contextlib.closing(Session(admin_url)) as admin:
        admin.query(f"create database {name}")
        admin.checkpoint()
        try:
            yield urllib.parse.urlsplit(admin_url)._replace(path="/" + name).geturl()
        finally:
            if keep:
                print("kept database", name, file=sys.stderr)
            else:
                admin.query(f"drop database {name} with (force)")
