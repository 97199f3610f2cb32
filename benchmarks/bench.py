"""Time every command, both pages and the running agent, beside the last release. Linux only.

Each is run on a usual input, and on ten times as much. The run ends with the requirements.
"""

import argparse
import sys
import tempfile
import traceback
from collections.abc import Callable
from pathlib import Path

import commands
import features
import pages
import speed
from measuring import Table
from setting import RELEASED, TODAY, Setting, real_or_simulated, released

_PARTS: list[Callable[[Setting], None]] = [
    *(commands.backtest_at_1_hz, commands.backtest, commands.train_at_1_hz, commands.train),
    *(commands.face, commands.ten_million, commands.inspect, commands.compare),
    *(features.neighbours, features.spans, features.api),
    *(commands.review, commands.export, commands.discover, commands.check, commands.replay),
    *(commands.sample, speed.start, speed.cpu, speed.memory, speed.burst),
    *(pages.gateway_pages, pages.surface_pages, pages.watch),
    *(commands.lightgbm, speed.calls),  # last, since they load TensorFlow into this process
]
PARTS = {part.__name__: part for part in _PARTS}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help=f"default: all of {', '.join(PARTS)}")
    add("--smallest", action="store_true", help="leave out the larger inputs")
    add("--alone", action="store_true", help=f"leave out {RELEASED}, which needs the git history")
    add("--seconds", type=float, default=15, help="of each steady measurement")
    add("--keep", type=Path, metavar="FOLDER", help="for the models, to reuse")
    asked, table = parser.parse_args(), Table()
    if unknown := set(asked.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")

    with tempfile.TemporaryDirectory() as scratch:
        folder, mine = Path(scratch), real_or_simulated()
        (kept := asked.keep or folder).mkdir(exist_ok=True)
        versions = [TODAY] if asked.alone else [TODAY, released(folder)]
        at = Setting(folder, kept, versions, mine, table, asked.seconds, asked.smallest)
        print(f"The history is {mine.name}. Live sensors are simulated.\n")
        for name in asked.parts or PARTS:
            try:
                PARTS[name](at)
            except Exception as error:  # the other parts are still worth their minutes
                traceback.print_exc()
                table.row(name, "failed", type(error).__name__, holds=False)
    print("\nRequirements", *table.judged, sep="\n")
    return int(not table.held)


if __name__ == "__main__":
    sys.exit(main())
