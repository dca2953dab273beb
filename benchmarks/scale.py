"""Memory, growth with size, and start-up."""

import os
import pickle
import subprocess
import sys
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np

from skshape import (
    BayesTemplateTransformer,
    KLDivergenceTransformer,
    ShapeFeatures,
    detect,
    scan,
)
from skshape.datasets import make_image, make_stamps
from skshape.templates import gaussian

from common import publish, race, table

rng = np.random.default_rng(0)


def megabytes_beyond_output(call):
    tracemalloc.start()
    output = call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return (peak - output.nbytes) / 1e6


def sizes(folder):
    stamps = make_stamps(1000, random_state=0)[0]
    stack = np.lib.format.open_memmap(
        folder / "stack.npy", "w+", "f4", (2_300_000, 21, 21)
    )
    stack.reshape(-1, *stamps.shape)[:] = stamps
    stack.flush()
    stack = np.load(folder / "stack.npy", mmap_mode="r")
    holed = rng.normal(size=(160, 128, 128))
    holed[rng.random(holed.shape) < 0.01] = np.nan
    cases = {
        "KL, 4 GB memory map": (KLDivergenceTransformer().fit(stamps).transform, stack),
        "Bayes, 4 GB memory map": (
            BayesTemplateTransformer().fit(stamps).transform,
            stack,
        ),
        "`scan`, 50 million uint8, width 150": (
            partial(scan, template=gaussian(150, 12)),
            rng.integers(0, 255, 50_000_000, dtype="u1"),
        ),
        "`scan`, 10000x4000 big-endian, arbitrary 101x101": (
            partial(scan, template=rng.random((101, 101))),
            rng.random((10_000, 4000), dtype="f4").astype(">f4"),
        ),
        "`scan`, 10000x4000 with a `noise` for each column, Gaussian 9x9": (
            partial(scan, template=gaussian((9, 9), 1.4), noise=rng.random(4000) + 1),
            rng.random((10_000, 4000), dtype="f4"),
        ),
        "`scan`, volume with gaps, `background=2`": (
            partial(scan, template=gaussian((9, 9, 9), 1.4), background=2),
            holed,
        ),
    }
    rows = []
    for name, (function, data) in cases.items():
        calls = partial(function, data), partial(function, data[: len(data) // 10])
        whole, tenth = race(*calls, rounds=2)
        rows.append(
            [
                name,
                f"{megabytes_beyond_output(calls[0]):.0f}",
                f"{whole / tenth / 10:.2f}x",
            ]
        )
    header = [
        "work",
        "MB beyond the output",
        "time a sample over that at a tenth the size",
    ]
    publish("performance.md", "memory", table(header, rows))


START = """
import pickle, sys, time
import sklearn.linear_model, sklearn.pipeline
start = time.perf_counter()
function, X = pickle.load(open(sys.argv[1], "rb"))
function(X)
print(time.perf_counter() - start)
"""


def start_up(folder):
    X, rows = make_stamps(1000, random_state=0)[0], []
    image = rng.normal(size=(1000, 1000)).astype("f4")
    transformers = KLDivergenceTransformer, BayesTemplateTransformer, ShapeFeatures
    calls = {make.__name__: (make().fit(X).transform, X) for make in transformers}
    calls["scan"] = partial(scan, template=gaussian((9, 9), 1.4)), image
    calls["detect"] = partial(detect, sigma=1.5), make_image(random_state=0)[0]
    for name, call in calls.items():
        (folder / "call").write_bytes(pickle.dumps(call))
        command = [sys.executable, "-c", START, folder / "call"]
        env = {**os.environ, "NUMBA_CACHE_DIR": str(folder / name)}
        seconds = [float(subprocess.check_output(command, env=env)) for _ in range(4)]
        rows.append([f"`{name}`", f"{seconds[0]:.1f}", f"{min(seconds[1:]):.2f}"])
    header = [
        "seconds to load and run, beyond importing scikit-learn",
        "first ever",
        "later",
    ]
    publish("performance.md", "start-up", table(header, rows))


def main():
    with tempfile.TemporaryDirectory() as folder:
        for part in (sizes, start_up):
            if part.__name__ in sys.argv or not set(sys.argv[1:]) - {"--write"}:
                part(Path(folder))


if __name__ == "__main__":
    main()
