"""Run the agent in many simulated worlds, and check its alarms against the truth.

The same seed always gives the same world and the same result. See docs/simulation.md.
"""

import argparse
import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import count

from simulation.dense import THEMES, draw_dense
from simulation.draw import draw
from simulation.exemptions import Excuse
from simulation.report import describe, shrink
from simulation.scenario import Scenario
from simulation.world import simulate


def worlds_for(hours: float, first: int, make: Callable[[int], Scenario]) -> Iterator[Scenario]:
    seeds, seconds = count(first), 0.0
    while seconds < hours * 3600:
        yield (world := make(next(seeds)))
        seconds += world.seconds


def run_world(world: Scenario) -> tuple[Counter[str], str | None]:
    outcome = simulate(world)
    counts = outcome.counts + Counter(seconds=round(outcome.seconds))
    counts["clear: any of these"] = any(name.startswith("clear:") for name in outcome.counts)
    return counts, str(outcome.violation) if outcome.violation else None


def run_many(worlds: list[Scenario], workers: int, traces: int) -> bool:
    started, totals, failed = time.monotonic(), Counter[str](), []
    with ProcessPoolExecutor(workers) as pool:
        results = pool.map(run_world, worlds, chunksize=20)
        for world, (counts, violation) in zip(worlds, results, strict=True):
            totals += counts
            if violation:
                failed.append(world)
                print(f"\rseed {world.seed}: {violation}", flush=True)
            if sys.stderr.isatty():
                print(f"\r{totals['seconds'] / 3600:,.0f} hours", end="", file=sys.stderr)
    for world in failed[:traces]:
        print("\n" + describe(shrink(simulate(world))))
    hours = totals.pop("seconds") / 3600
    print(f"\n{hours:,.0f} simulated hours in {time.monotonic() - started:,.0f} s")
    for name, total in sorted(totals.items()):
        if ":" not in name:
            print(f"{total:14,} {name}")
    print("Worlds that needed an exemption, or a remedy that the agent named:")
    for name in sorted({*Excuse, *(name for name in totals if ":" in name)}):
        print(f"{totals[name]:14,} {name}")
    print(f"{len(failed):14,} of {len(worlds):,} worlds failed")
    return not failed


def run_one(world: Scenario, whole: bool) -> bool:
    outcome = simulate(world)
    print(describe(shrink(outcome) if outcome.violation else outcome, whole))
    return not outcome.violation


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=float, default=100_000, help="to simulate in all")
    parser.add_argument(
        "--first", type=int, default=80_000_000, metavar="SEED", help="the seed to start at"
    )
    parser.add_argument(
        "--dense", choices=THEMES, help="short worlds that are full of one kind of trouble"
    )
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    parser.add_argument("--traces", type=int, default=3, help="of failures, to print at the end")
    parser.add_argument("--seed", type=int, help="run only this one, and print its trace")
    parser.add_argument("--whole", action="store_true", help="leave nothing out of that trace")
    arguments = parser.parse_args()
    make = partial(draw_dense, theme=arguments.dense) if arguments.dense else draw
    if arguments.seed is not None:
        return int(not run_one(make(arguments.seed), arguments.whole))
    worlds = list(worlds_for(arguments.hours, arguments.first, make))
    return int(not run_many(worlds, arguments.workers, arguments.traces))


if __name__ == "__main__":
    sys.exit(main())
