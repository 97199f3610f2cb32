"""The preset `self-heating` on simulated goafs and sealed areas. See docs/goaf.md."""

import argparse
import tomllib
from collections import defaultdict
from pathlib import Path

import numpy as np

from firedamp.config.settings import parse_settings
from firedamp.engine import Engine
from firedamp.events import Reading, Started
from firedamp.messages import Alarm
from firedamp_trainer.backtesting.driver import with_ticks
from firedamp_trainer.demo.tables import START, TUBES
from firedamp_trainer.history import History

PRESET = Path(__file__).parents[1] / "configs/presets/self-heating.toml"
DAY, HEALTHY_DAYS = 86_400, 60
FIRST_SEED = 1000
"""The preset's limits were chosen on earlier ones."""


def raised(history: History) -> dict[tuple[str, str, str], list[float]]:
    """The days on which each sensor's each limit began to warn, or was exceeded."""
    engine = Engine(parse_settings(tomllib.loads(PRESET.read_text()), PRESET), {})
    engine.handle(Started(START, START))
    days: dict[tuple[str, str, str], list[float]] = defaultdict(list)
    for row, time in enumerate(history.require_times().tolist()):
        for name, values in history.columns.items():
            for event in with_ticks(engine, Reading(time, time, name, values.item(row), time)):
                for each in engine.handle(event):
                    if isinstance(each, Alarm) and each.state in ("warning", "exceeded"):
                        days[each.sensor, each.limit, each.state].append((time - START) / DAY)
    return days


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--goafs", type=int, default=30)
    results, hours = defaultdict(list), []
    for seed in range(FIRST_SEED, FIRST_SEED + parser.parse_args().goafs):
        goaf = TUBES["goaf"].table(seed)
        co, day = goaf.columns["co"], np.arange(len(goaf)) / 24
        signs = [d for key, each in raised(goaf).items() if key[1] != "falling" for d in each]
        fixed = {f"CO at {ppm} ppm": day[co >= ppm].tolist() for ppm in (8, 9, 10)}
        for rule, days in {"the preset": signs, **fixed}.items():
            first = min(each for each in days if each >= HEALTHY_DAYS)
            lead = min(day[co >= 24], default=day[-1]) - first
            results[rule].append((min(days) < HEALTHY_DAYS, lead))
        seal = raised(TUBES["sealed-area"].table(seed))
        exceeded = seal["explosibility", "explosive", "exceeded"][0]
        hours.append(
            24 * (exceeded - min([exceeded, *seal["explosibility", "explosive", "warning"]]))
        )
    for rule, found in results.items():
        false, leads = np.array(found).T
        print(
            f"{rule}: false in {false.sum():.0f} of {len(found)}, 7 days ahead in "
            f"{(leads >= 7).sum()}, median {np.median(leads):.1f} days, least {leads.min():.1f}"
        )
    print(f"a seal is warned of {np.median(hours):.0f} h ahead, and at least {min(hours):.0f} h")


if __name__ == "__main__":
    main()
