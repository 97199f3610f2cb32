"""Run the agent in many simulated worlds, and check its alarms against the truth.

The same seed always gives the same world and the same result. See docs/simulation.md.
"""

import argparse
import os
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from itertools import count

from simulation.draw import KINDS, draw
from simulation.exemptions import Excuse
from simulation.report import describe, shrink
from simulation.world import simulate


def seeds_for(hours: float, first: int, kind: str = "") -> list[int]:
    seeds, seconds = count(first), 0.0
    chosen = []
    while seconds < hours * 3600:
        scenario = draw(next(seeds))
        kinds = {name for each in scenario.devices for name in (each.kind, each.kind.split()[-1])}
        if not kind or kind in kinds:
            chosen.append(scenario.seed)
            seconds += scenario.seconds
    return chosen


def run_seed(seed: int) -> tuple[Counter[str], str | None]:
    outcome = simulate(draw(seed))
    counts = outcome.counts + Counter(seconds=round(outcome.seconds))
    counts["clear: any of these"] = any(name.startswith("clear:") for name in outcome.counts)
    return counts, str(outcome.violation) if outcome.violation else None


def run_many(seeds: list[int], workers: int, traces: int) -> bool:
    started, totals, failed = time.monotonic(), Counter[str](), []
    with ProcessPoolExecutor(workers) as pool:
        results = pool.map(run_seed, seeds, chunksize=20)
        for seed, (counts, violation) in zip(seeds, results, strict=True):
            totals += counts
            if violation:
                failed.append(seed)
                print(f"\rseed {seed}: {violation}", flush=True)
            if sys.stderr.isatty():
                print(f"\r{totals['seconds'] / 3600:,.0f} hours", end="", file=sys.stderr)
    for seed in failed[:traces]:
        print("\n" + describe(shrink(simulate(draw(seed)))))
    hours = totals.pop("seconds") / 3600
    print(f"\n{hours:,.0f} simulated hours in {time.monotonic() - started:,.0f} s")
    for name, total in sorted(totals.items()):
        if ":" not in name:
            print(f"{total:14,} {name}")
    print("Worlds that needed an exemption, or a remedy that the agent named:")
    for name in sorted({*Excuse, *(name for name in totals if ":" in name)}):
        print(f"{totals[name]:14,} {name}")
    print(f"{len(failed):14,} of {len(seeds):,} seeds failed")
    return not failed


def run_one(seed: int, whole: bool) -> bool:
    outcome = simulate(draw(seed))
    print(describe(shrink(outcome) if outcome.violation else outcome, whole))
    return not outcome.violation


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=float, default=100_000, help="to simulate in all")
    parser.add_argument(
        "--first", type=int, default=12_000_000, metavar="SEED", help="the seed to start at"
    )
    parser.add_argument(
        "--kind", default="", choices=[*KINDS, "analyser"], help="only worlds with such a device"
    )
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    parser.add_argument("--traces", type=int, default=3, help="of failures, to print at the end")
    parser.add_argument("--seed", type=int, help="run only this one, and print its trace")
    parser.add_argument("--whole", action="store_true", help="leave nothing out of that trace")
    arguments = parser.parse_args()
    if arguments.seed is not None:
        return int(not run_one(arguments.seed, arguments.whole))
    seeds = seeds_for(arguments.hours, arguments.first, arguments.kind)
    return int(not run_many(seeds, arguments.workers, arguments.traces))


if __name__ == "__main__":
    sys.exit(main())
