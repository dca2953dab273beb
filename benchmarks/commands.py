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
    for name, shape, count in [
        ("small", (256, 256), 50),
        ("large", (4000, 4000), 10_000),
    ]:
        image, points, _ = make_image(shape, count, random_state=0)
        np.save(f"{name}.npy", image.astype("f4"))
        header = "position_0,position_1"
        np.savetxt(f"{name}.csv", points, delimiter=",", header=header, comments="")
    cases = {
        "`--help`": "--help",
        "`train`, 2,000 stamps of 21x21": "train labelled.npz -o model",
        "`vet`, a million of them from `.npy` to CSV": "vet model million.npy -o a.csv",
        "`train`, 256x256 with 50 spots": (
            "train small.npy --points small.csv --sigma 1.5 --tolerance 2 -o detector"
        ),
    }
    for name, size in [
        ("small", "256x256 with 50 spots"),
        ("large", "4000x4000 with 10,000 spots"),
    ]:
        cases[f"`detect`, {size}"] = f"detect {name}.npy --sigma 1.5"
        cases[f"`detect --model`, {size}"] = f"detect {name}.npy --model detector"
        cases[f"`measure`, {size}"] = (
            f"measure {name}.npy --points {name}.csv --sigma 1.5"
        )
    rows = []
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
