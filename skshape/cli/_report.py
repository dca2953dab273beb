"""The page of ``skshape train --report``: one HTML file, with no script or link."""

from base64 import b64encode
from html import escape
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import RocCurveDisplay
from sklearn.utils import Bunch

from skshape import io, plot
from skshape._introspection import find_transformer
from skshape._validation.parameters import Sigma
from skshape.cli._console import about
from skshape.cli._examples import Example
from skshape.cli._labelled import Labelled
from skshape.cli._outputs import pyplot

_PAGE = """\
<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>skshape training report</title>
<style>
  body {{ font: 16px/1.5 sans-serif; max-width: 62em; margin: auto; padding: 1em }}
  th, td {{ padding: 0.2em 1.5em 0.2em 0; text-align: left; overflow-wrap: anywhere }}
  .counts td {{ text-align: right }}
  img {{ max-width: 100%; vertical-align: top }}
</style>
<h1>skshape training report</h1>
<p>Every figure comes from cross-validation: no model judged what it had learned from.
<table>{facts}</table>
{body}
</html>
"""
_OF_CLASSIFIER = """\
<h2>Confusion matrix</h2>
<table class="counts">
<tr><td><th>called bogus<th>called real
<tr><th>bogus<td>{matrix[0][0]:,}<td>{matrix[0][1]:,}
<tr><th>real<td>{matrix[1][0]:,}<td>{matrix[1][1]:,}
</table>
<h2>Probabilities</h2>
{curves}
<h2>Stamps</h2>
<p>The surest come first. Over each stand its row, counted from 0, and its probability.
With two files, the rows of the bogus one follow those of the real one.
An injected source has the row of its background.</p>
{galleries}
"""
_OF_DETECTOR = """\
<h2>Hits, misses and false rows</h2>
<p>A miss is a point without a detection, and a false row a detection without a point.
There are {n_misses:,} and {n_false:,}. Records with the most of them come first.</p>
{pictures}
"""
_MOST_RECORDS, _MOST_MISTAKES = 6, 200
_GALLERIES = ("false_positives", "false_negatives", "true_positives", "true_negatives")


def save(page: str, path: Path) -> None:
    """Write the page, whole or not at all."""
    with about(path), io.replacing(path) as temporary:
        temporary.write_text(page, "utf-8", errors="replace")


def of_detector(
    facts: dict[str, str], examples: list[Example], result: Bunch, sigma: Sigma
) -> str:
    """The page, from the result of `cross_validate_detector`."""
    n_mistakes = np.add([*map(len, result.misses)], [*map(len, result.false)])
    pictures = []
    for k in np.argsort(-n_mistakes, kind="stable")[:_MOST_RECORDS]:
        frame, name = examples[k].frame, examples[k].name
        display = plot.MatchDisplay.from_outcomes(
            frame.data if frame.data.ndim == examples[k].region.ndim else frame.data[0],
            result.hits[k],
            result.misses[k],
            result.false[k],
            sigma=sigma,
            coordinate=frame.places,
        )
        image = _image(display.figure_, f"Hits, misses and false rows in {name}")
        pictures.append(f"<h3>{escape(name)}</h3>\n<p>{image}")
        pictures.append(_mistakes(result, k))
    counts = {f"n_{name}": sum(map(len, result[name])) for name in ("misses", "false")}
    return _page(facts, _OF_DETECTOR.format(pictures="\n".join(pictures), **counts))


def _mistakes(result: Bunch, k: int) -> str:
    """A table of those in one record."""
    rows = []
    for name, label in ("misses", "miss"), ("false", "false row"):
        pairs = zip(result[name][k], result[f"probability_of_{name}"][k], strict=True)
        for position, probability in pairs:
            place = ", ".join(f"{value:.6g}" for value in np.ravel(position).round(3))
            chance = "no candidate" if np.isnan(probability) else f"{probability:.2f}"
            rows.append(f"{label}<td>{place}<td>{chance}")
    return _table_of_mistakes("kind<th>position, in array order<th>probability", rows)


def _table_of_mistakes(header: str, rows: list[str]) -> str:
    shown = f", of which the first {_MOST_MISTAKES}" if rows[_MOST_MISTAKES:] else ""
    body = "".join(f"\n<tr><td>{row}" for row in rows[:_MOST_MISTAKES])
    caption = f"<caption>{len(rows):,} mistakes{shown}</caption>"
    return f"<table>{caption}\n<tr><th>{header}{body}</table>"


def of_classifier(
    facts: dict[str, str],
    matrix: NDArray,
    classifier: Any,
    data: Labelled,
    probability: NDArray,
) -> str:
    """The page, from cross-validated probabilities."""
    labels = ["real" if is_real else "bogus" for is_real in data.is_real]
    judged = {"threshold": classifier.threshold, "pos_label": "real"}
    histogram = plot.ProbabilityDisplay.from_predictions(labels, probability, **judged)
    _, ax = pyplot().subplots(figsize=(4, 3.8), layout="constrained")
    RocCurveDisplay.from_predictions(data.is_real, probability, name="model", ax=ax)
    ax.set(xlabel="share of bogus stamps kept", ylabel="share of real stamps kept")
    curves = [
        _image(histogram.figure_, "Histogram of the probabilities, by class"),
        _image(ax.figure, "ROC curve"),
    ]

    features, galleries = find_transformer(classifier), []
    assert features is not None
    layout: dict[str, Any] = {
        "sample_shape": features.sample_shape_,
        "channel_axis": features.channel_axis_,
    }
    for select in _GALLERIES:
        gallery = plot.GalleryDisplay.from_predictions(
            data.X, probability, labels, select=select, **judged, **layout
        )
        gallery.indices = data.rows[gallery.indices]
        gallery.ax_.clear()
        galleries.append(
            "<p>" + _image(gallery.plot(gallery.ax_).figure_, gallery.title)
        )
    wrong = np.flatnonzero((probability >= classifier.threshold) != data.is_real)
    rows = [f"{data.rows[k]}<td>{labels[k]}<td>{probability[k]:.2f}" for k in wrong]
    galleries.append(_table_of_mistakes("row<th>label<th>probability", rows))
    body = _OF_CLASSIFIER.format(
        matrix=matrix, curves="\n".join(curves), galleries="\n".join(galleries)
    )
    return _page(facts, body)


def _page(facts: dict[str, str], body: str) -> str:
    rows = (f"\n<tr><th>{name}<td>{escape(value)}" for name, value in facts.items())
    return _PAGE.format(facts="".join(rows), body=body)


def _image(figure: Any, text: str) -> str:
    png, dpi = BytesIO(), 150
    figure.savefig(png, format="png", dpi=dpi)
    pyplot().close(figure)
    source = f"data:image/png;base64,{b64encode(png.getvalue()).decode()}"
    width = round(94 * figure.get_figwidth())
    return f'<img alt="{escape(text)}" width="{width}" src="{source}">'
