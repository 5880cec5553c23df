"""Running an indexer, and reading what it and the rest of a Linux machine use."""

import contextlib
import os
import re
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from time import monotonic as now
from typing import NamedTuple

TICK = os.sysconf("SC_CLK_TCK")


@dataclass(frozen=True)
class Command:
    words: list[str]
    env: dict[str, str]
    folder: Path | None = None


class Usage(NamedTuple):
    cpu_seconds: float
    peak_mib: float


class Process(NamedTuple):
    pid: int
    name: str
    parent: int
    group: int
    cpu_seconds: float  # with that of the children it has reaped


class Indexer:
    def __init__(self, command: Command, log: str) -> None:
        with open(log, "ab") as output:
            self.started = now()
            self.process = subprocess.Popen(
                command.words, cwd=command.folder, env=os.environ | command.env, start_new_session=True,
                stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        self.final_usage: Usage | None = None

    @property
    def exit_code(self) -> int | None:
        return self.process.returncode

    def running(self) -> bool:
        if self.exit_code is None:
            pid, status, usage = os.wait4(self.process.pid, os.WNOHANG)
            if pid:
                self.process.returncode = os.waitstatus_to_exitcode(status)
                self.final_usage = Usage(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
        return self.exit_code is None

    def wait(self, deadline: float) -> None:
        while self.running() and now() < deadline:
            time.sleep(0.005)

    def usage(self) -> Usage:
        """Adds up the process group."""
        group = [p for p in processes() if p.group == self.process.pid]
        so_far = Usage(sum(p.cpu_seconds for p in group), sum(peak_mib(p.pid) for p in group))
        self.running()
        return self.final_usage or so_far

    def close(self) -> None:
        for sig in (signal.SIGTERM, signal.SIGKILL):
            if self.running():
                os.killpg(self.process.pid, sig)
                self.wait(now() + 5)


def processes() -> Iterator[Process]:
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):  # it has just ended
            left, _, right = path.read_text().rpartition(")")
            pid, _, name = left.partition(" (")
            fields = right.split()
            yield Process(int(pid), name, int(fields[1]), int(fields[2]), sum(map(int, fields[11:15])) / TICK)


def peak_mib(pid: int) -> float:
    with contextlib.suppress(OSError):
        if peak := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()):
            return int(peak[1]) / 1024
    return 0


def server_cpu(backend: int) -> float:
    """CPU seconds of a PostgreSQL server, less the given backend; 0 if it is not on this machine."""
    table = list(processes())
    servers = {p.parent for p in table if p.pid == backend and p.name == "postgres"}
    return sum(p.cpu_seconds for p in table if servers & {p.pid, p.parent} and p.pid != backend)


def machine_cpu() -> float:
    """CPU seconds that the whole machine has been busy, less those of this script."""
    user, nice, system, _, _, irq, softirq = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + irq + softirq) / TICK - time.process_time()


def free_port() -> int:
    with socket.socket() as s:
        s.bind(("127.0.0.1", 0))
        return int(s.getsockname()[1])
