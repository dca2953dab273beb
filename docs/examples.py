"""Run the code on the manual's pages; as a script, also renew their pictures."""

import contextlib
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from glob import glob
from pathlib import Path

from skshape.cli import main

DOCS = Path(__file__).absolute().parent
PAGES = [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]


def run_page(page):
    """Run its Python and shell blocks in order, here; returns the Python names."""
    names = {"__name__": "__main__"}
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)
    for language, code in blocks:
        if language == "python":
            exec(compile(code, page, "exec"), names)
        elif language == "sh" and not code.startswith("pip "):  # .ci/run has those
            run_shell(code)
    return names


def run_shell(code):
    """Its commands of skshape run in this process, which saves starting up for each."""
    for line in code.splitlines():
        program, *words = shlex.split(line, comments=True)
        if program != "skshape":
            subprocess.run(["sh", "-ec", line], check=True)
        elif main([name for w in words for name in sorted(glob(w)) or [w]]) != 0:
            raise RuntimeError(f"This failed: {line}")


def pictures(page):
    """The names of those that the page shows and its code makes."""
    return re.findall(r"\]\(pictures/(.*?)\)", page.read_text("utf-8"))


if __name__ == "__main__":
    os.environ["MPLBACKEND"] = "agg"
    for page in filter(pictures, PAGES):
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            run_page(page)
            for name in pictures(page):
                shutil.copy(name, DOCS / "pictures")
