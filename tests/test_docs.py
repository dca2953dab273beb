"""Every code block in the README and the manual runs, and does what its page says."""

import re
import runpy
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import skshape
from skshape.metrics import precision_recall_f1

DOCS = Path(__file__).parents[1] / "docs"
examples = runpy.run_path(str(DOCS / "examples.py"))

CLAIMS = {
    "README": lambda n: n["search"].best_score_ > 0.93 and n["r2"] > 0.95,
    "architecture": lambda n: n["cusp"](3, 1).argmax() == 1,
    "cli": lambda n: len(Path("verdicts.csv").read_text().split()) == 101,
    "coming-from": lambda n: len(n["forced"]) == len(n["x"]) == len(n["blobs"]) > 10,
    "deploying": lambda n: np.allclose(n["lazy_features"], n["features"], 1e-5, 1e-5),
    "features": lambda n: n["r2"] > 0.95,
    "measuring": lambda n: (
        np.all(abs(n["table"]["area"] - n["areas"]) < 3 * n["table"]["area_error"])
        and n["lines"]["shape"].tolist() == ["gaussian", "lorentzian"]
        and n["trails"]["shape"].tolist() == ["30"]
        and len(n["flares"]) == len(n["pulses"]) == 1
    ),
    "methods": lambda n: n["scan"](n["signal"], n["template"]).argmax() == 507,
    "moving": lambda n: (
        len(n["table"]) == len(n["tracks"]) == len(n["curves"].T)
        and n["detector"].completeness_["share"][-1] > 0.8
    ),
    "review": lambda n: n["before"] < 0.85 < 0.93 < n["after"],
    "searching": lambda n: (
        precision_recall_f1(n["stars"], n["sources"], 1)[2] > 0.95
        and n["counts"]["count"].sum() == len(n["events"]) > 10
        and n["tracks"].groupby("particle").size().max() == 6
        and len(n["candidates"]) > len(n["sources"]) + 5
        and len(n["steps"]) >= len(n["own_shape"]) == len(n["several_widths"]) == 5
    ),
    "signals": lambda n: n["accuracy"] > 0.9,
    "troubleshooting": lambda n: 4 < np.median(n["fitted_widths"]) < 6,
    "tuning": lambda n: (
        n["search"].best_params_["shape__sigma"] == 2
        and n["detector"].best_params_ == {"threshold": 0.5}
    ),
    "vetting": lambda n: 0.92 < n["recall"] < 0.98,
}


@pytest.mark.parametrize(
    "page",
    [page for page in examples["PAGES"] if "```python" in page.read_text("utf-8")],
    ids=lambda page: page.stem,
)
def test_a_page_runs_and_makes_its_pictures(page):
    if page.stem in ("cli", "review"):
        for package in ("astropy", "matplotlib", "pandas", "skops"):
            pytest.importorskip(package)
    assert CLAIMS[page.stem](examples["run_page"](page))
    assert all(Path(name).exists() for name in examples["pictures"](page))


@pytest.mark.parametrize(
    "module", ["", ".templates", ".datasets", ".metrics", ".plot", ".io"]
)
def test_each_public_name_is_in_the_reference_with_an_example(module):
    home, listed = (
        import_module(f"skshape{module}"),
        (DOCS / "reference.md").read_text(),
    )
    for name in home.__all__:
        if not isinstance(getattr(home, name), type(skshape)):
            assert re.search(rf"[`.]{name}[`(]", listed)
            assert ">>>" in getattr(home, name).__doc__
