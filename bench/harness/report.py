"""The table that a comparison ends with."""

import statistics

from .jobs import Json

METRICS = [
    "seconds", "rows", "rows_per_second", "first_fifth_per_second", "last_fifth_per_second", "last_over_first",
    "median_ms", "p99_ms", "max_ms", "first_page_ms", "last_page_ms",
    *(api + figure for api in ("", "rest_") for figure in ("requests_per_second", "cpu_ms_per_request", "postgres_ms_per_request")),
    "repaired_before_next_block_seconds", "peak_rss_mib", "rpc_calls", "cpu_seconds", "postgres_cpu_seconds",
    "other_cpu_seconds",
]


def table(results: dict[str, list[Json]]) -> str:
    """Gives each indexer's medians and, for two, the second's over the first's."""
    names, paired = list(results), len(results) == 2
    lines = [["median", *names, f"{names[-1]}/{names[0]}" if paired else ""]]
    for metric in METRICS:
        medians = [median(runs, metric) for runs in results.values()]
        if any(m is not None for m in medians):
            lines.append([metric, *map(figure, medians), ratio(*medians) if paired else ""])
    for flag in ("complete", "correct"):
        lines.append([flag, *(f"{sum(bool(r[flag]) for r in runs)} of {len(runs)}" for runs in results.values()), ""])
    width = max(len(line[0]) for line in lines)
    return "\n".join((line[0].ljust(width) + "".join(cell.rjust(15) for cell in line[1:])).rstrip() for line in lines)


def median(runs: list[Json], metric: str) -> float | None:
    # The seconds of a run that was cut short are no time to finish; its rate still counts.
    if metric == "seconds" and not all(run["complete"] for run in runs):
        return None
    values: list[float] = [run[metric] for run in runs if run.get(metric) is not None]
    return statistics.median(values) if values else None


def figure(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if value >= 100 or value == int(value) else f"{value:.2f}"


def ratio(ours: float | None, theirs: float | None) -> str:
    return f"{theirs / ours:.2f}" if ours and theirs is not None else "-"
