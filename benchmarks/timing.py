"""Timing contenders side by side, and printing tables."""

import math
import os
import statistics
import tempfile
import time

ROUNDS = 7
_CACHE = tempfile.TemporaryDirectory()
# For whole processes, which from their second run on find their compiled code on disk.
WITH_CACHE = os.environ | {"CHASLES_CACHE_DIR": _CACHE.name}


def race(contenders, seconds=0.03):
    """Return each function's seconds per call: the median of rounds taken in turn."""
    repeats = {}
    for name, function in contenders.items():
        function()
        function()
        repeats[name] = max(1, round(seconds / _seconds_per_call(function, 1)))
    rounds = {name: [] for name in contenders}
    for _ in range(ROUNDS):
        for name, function in contenders.items():
            if sum(rounds[name]) < 2:
                # Let the previous library's worker threads stop spinning.
                time.sleep(seconds / 3)
                rounds[name].append(_seconds_per_call(function, repeats[name]))
    return {name: statistics.median(times) for name, times in rounds.items()}


def _seconds_per_call(function, repeats):
    start = time.perf_counter()
    for _ in range(repeats):
        function()
    return (time.perf_counter() - start) / repeats


def geometric_mean(values):
    return math.exp(statistics.fmean(map(math.log, values)))


def duration(seconds):
    if seconds is None:
        return "–"
    unit, scale = next((u, s) for u, s in [("s", 1), ("ms", 1e-3), ("µs", 0)] if seconds >= s)
    value = seconds / (scale or 1e-6)
    return f"{value:.{max(0, 2 - int(math.log10(max(value, 1))))}f} {unit}"


def print_table(header, rows):
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(row) + " |")
    print(flush=True)


def compare(title, cases, peers, beside=()):
    """Race each case, print it against the fastest of `peers`, and return all the times."""
    results = {name: race(contenders) for name, contenders in cases.items()}
    ratios = {
        name: min(times[peer] for peer in peers if peer in times) / times["chasles"]
        for name, times in results.items()
    }
    columns = ["chasles", *peers, *beside]
    rows = [
        [name, *(duration(times.get(column)) for column in columns), f"{ratios[name]:.1f}×"]
        for name, times in results.items()
    ]
    mean = f"**{geometric_mean(ratios.values()):.1f}×**"
    print(f"### {title}\n")
    print_table(["", *columns, "speed-up"], [*rows, ["geometric mean", *[""] * len(columns), mean]])
    return results
