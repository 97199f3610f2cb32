"""Time and memory to read a history, and how they grow with its size. The data is simulated."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

ROWS = 120_000
"""Seven months of two-minute means, less the gaps: a large export from one face."""

_MEASURE = """
import pathlib, sys, time
from firedamp_trainer.history import read_history
def peak_kb(): return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
before, started = peak_kb(), time.process_time()
read_history(pathlib.Path(sys.argv[1]))
print(f"{time.process_time() - started:.1f} s, {(peak_kb() - before) / 1000:.0f} MB")
"""


def write_exports(folder: Path, rows: int) -> dict[str, Path]:
    random = np.random.default_rng(0)
    times = pl.from_epoch(pl.Series(1_500_000_000 + 120 * np.arange(rows)))
    sensors = {f"ch4_{number}": random.gamma(2, 0.1, rows).round(4) for number in range(6)}
    frame = pl.DataFrame({"time": times, **sensors})
    paths = {name: folder / name for name in ("plain.csv", "polish.csv", "long.csv", "a.parquet")}
    frame.write_csv(paths["plain.csv"], datetime_format="%F %T")
    frame.write_csv(
        paths["polish.csv"], separator=";", decimal_comma=True, datetime_format="%d.%m.%Y %R"
    )
    long = frame.unpivot(index="time", variable_name="sensor")
    long.write_csv(paths["long.csv"], datetime_format="%F %T")
    frame.write_parquet(paths["a.parquet"])
    return paths


def main() -> None:
    for rows in ROWS, 10 * ROWS:
        with tempfile.TemporaryDirectory() as folder:
            for name, path in write_exports(Path(folder), rows).items():
                print(f"{rows:>9,} times, {name:<10} ", end="", flush=True)
                subprocess.run([sys.executable, "-c", _MEASURE, path], check=True)


if __name__ == "__main__":
    main()
