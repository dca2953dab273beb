"""Reading a long CSV file, beside pandas."""

import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from skshape.io import read_record

from common import machine, publish, race, run_parts, table

N_ROWS = 880_000  # about 30 MB
PEAK_MEMORY = """
import re, sys, pandas, charset_normalizer, skshape.io
peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
before = peak()
{call}
print(peak() - before)
"""


def memory(call, path):
    """By how much the call raises the peak of a fresh process."""
    command = [sys.executable, "-c", PEAK_MEMORY.format(call=call), path]
    return int(subprocess.run(command, capture_output=True, check=True).stdout)


def text():
    values = np.random.default_rng(0).normal(size=(N_ROWS, 2))
    frame = pd.DataFrame(np.c_[np.arange(N_ROWS) / 100, values], columns=[*"tye"])
    plain = frame.to_csv(index=False, float_format="%.10g")
    files = {
        "plain": (plain, {}),
        "a title, semicolons and decimal commas": (
            "Run 7\n\n" + plain.replace(",", ";").replace(".", ","),
            {"sep": ";", "decimal": ",", "skiprows": 2},
        ),
        "a comment halfway": (
            plain.replace("\n4400,", "\n# pause\n4400,"),
            {"comment": "#"},
        ),
    }
    rows = []
    with TemporaryDirectory() as folder:
        path = Path(folder, "long.csv")
        for name, (content, options) in files.items():
            path.write_text(content)
            ours, theirs = race(
                partial(read_record, path, "y"),
                partial(pd.read_csv, path, **options),
                rounds=5,
            )
            share = memory("skshape.io.read_record(sys.argv[1], 'y')", path) / memory(
                f"pandas.read_csv(sys.argv[1], **{options})", path
            )
            rows.append([name, f"{ours:.2f}", f"{ours / theirs:.1f}x", f"{share:.1f}x"])
    header = ["30 MB of text", "seconds", "time over pandas'", "memory over pandas'"]
    publish("performance.md", "text", f"{table(header, rows)}\n\n{machine('pandas')}")


if __name__ == "__main__":
    run_parts(text)
