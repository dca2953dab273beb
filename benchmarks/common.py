"""What the benchmarks share: the real data, a fair clock and Markdown tables."""

import os
import platform
import re
import sys
import time
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold
from threadpoolctl import threadpool_limits

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("SKSHAPE_DATA", ROOT.parent / "shared" / "data"))
FOLDS = StratifiedGroupKFold(5, shuffle=True, random_state=0)

sys.path.append(str(ROOT / "tests"))
reference = import_module("reference")


def real_data(pattern):
    """The matching files' arrays by name; ends the benchmark if there are none."""
    paths = sorted(DATA.glob(pattern))
    if not paths:
        print(f"Skipped: no {pattern} in the data folder. Set SKSHAPE_DATA to it.")
        sys.exit(0)
    return {path.stem: dict(np.load(path)) for path in paths}


def run_parts(*parts):
    """Run the parts that the command line names, or else all, on one thread."""
    by_name = {part.__name__: part for part in parts}
    names = [word for word in sys.argv[1:] if not word.startswith("--")]
    if not set(names) <= set(by_name):
        sys.exit(f"The parts are {', '.join(by_name)}; got {', '.join(names)}.")
    with threadpool_limits(1):
        for name in names or by_name:
            by_name[name]()


def timed(function, clock=time.perf_counter):
    """The result of a call, and the seconds it took."""
    start = clock()
    return function(), clock() - start


def race(*functions, rounds=7):
    """Each function's best time, in alternating runs after one to warm up."""
    times = [[timed(function)[1] for function in functions] for _ in range(rounds + 1)]
    return np.min(times[1:], axis=0)


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def machine(*packages):
    info = Path("/proc/cpuinfo")
    model = (
        re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    )
    names = ["numpy", "scipy", "scikit-learn", "numba", *packages]
    return (
        f"Measured on {model[1] if model else platform.processor()} with "
        f"{os.cpu_count()} cores, Python {platform.python_version()}, "
        + ", ".join(f"{name} {version(name)}" for name in names)
        + "."
    )


def publish(page, name, text):
    """Print `text`; with --write, also put it between its markers on a docs page."""
    print(f"\n{text}\n", flush=True)
    if "--write" in sys.argv:
        path = ROOT / "docs" / page
        before, rest = path.read_text().split(f"<!-- {name} -->")
        after = rest.split("<!-- end -->", 1)[1]
        path.write_text(f"{before}<!-- {name} -->\n\n{text}\n\n<!-- end -->{after}")
