"""Time and private memory of the commands, start-up included."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time

import numpy as np
import psutil

from skshape.datasets import make_image, make_stamps

from common import publish, table


def run(line, **environment):
    """Seconds, and the most private memory in MB."""
    start, most = time.perf_counter(), 0
    command = [sys.executable, "-m", "skshape", *line.split()]
    process = psutil.Popen(
        command, stdout=subprocess.DEVNULL, env=os.environ | environment
    )
    while process.poll() is None:
        memory = process.memory_info()
        most = max(most, memory.rss - getattr(memory, "shared", 0))
        time.sleep(0.005)
    if process.returncode:
        sys.exit(f"skshape {line} failed")
    return f"{time.perf_counter() - start:.2f}", f"{most / 1e6:.0f}"


def save_tiled(name, part, count):
    array = np.lib.format.open_memmap(name, "w+", "f4", (count, *part.shape[1:]))
    array.reshape(-1, *part.shape)[:] = part
    array.flush()


def main():
    X, y = make_stamps(2000, random_state=0)
    np.savez("labelled.npz", X=X, y=y)
    save_tiled("million.npy", X, 1_000_000)
    save_tiled("image.npy", make_image((1000, 10_000), 2000, random_state=0)[0], 10_000)
    cases = {
        "`--help`": "--help",
        "`train`, 2,000 stamps of 21x21": "train labelled.npz -o model",
        "`vet`, a million of them from `.npy` to CSV": "vet model million.npy -o a.csv",
        "`detect`, 10000x10000 with 20,000 spots": "detect image.npy --sigma 1.5",
    }
    rows = [["`demo`, compiling the kernels", *run("demo", NUMBA_CACHE_DIR="cache")]]
    for name, line in cases.items():
        run(line)
        rows.append([name, *run(line)])
    publish(
        "performance.md",
        "commands",
        table(["`skshape`", "seconds", "private MB"], rows),
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        main()
