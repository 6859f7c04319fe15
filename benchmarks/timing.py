"""Timing. Rivals take turns, round after round, so that a busy moment of the machine hits them alike."""

import multiprocessing
import statistics
import time
from concurrent.futures import ProcessPoolExecutor

ROUNDS = 5


def own_process(**options):
    """Each peer bundles KenLM, so two must not share a process."""
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), **options)


def timed(run, *args):
    start = time.perf_counter()
    result = run(*args)
    return time.perf_counter() - start, result


def race(runs, rounds=ROUNDS):
    """For each named function, its median seconds and its result. A first round warms up and is not counted."""
    laps = [{name: timed(run) for name, run in runs.items()} for _ in range(rounds + 1)]
    return {name: (statistics.median(lap[name][0] for lap in laps[1:]), laps[-1][name][1]) for name in runs}


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def figure(value):
    """Three significant digits."""
    return f"{float(f'{value:.3g}'):,g}" if value < 1e5 else f"{float(f'{value:.3g}'):,.0f}"
