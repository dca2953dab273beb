"""Run the code on the manual's pages; as a script, also renew their pictures."""

import contextlib
import os
import re
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path

DOCS = Path(__file__).absolute().parent
PAGES = [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]


def run_page(page):
    """Run its Python and shell blocks in order, here; returns the Python names."""
    names = {"__name__": "__main__"}
    path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)
    for language, code in blocks:
        if language == "python":
            exec(compile(code, page, "exec"), names)
        elif language == "sh" and not code.startswith("pip "):  # .ci/run has those
            environment = os.environ | {"PATH": path}
            subprocess.run(["sh", "-ec", code], check=True, env=environment)
    return names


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
