"""The page of ``skshape train --report``: one HTML file, with no script or link."""

from base64 import b64encode
from html import escape
from io import BytesIO
from typing import Any

from numpy.typing import NDArray
from sklearn.metrics import RocCurveDisplay

from skshape import plot
from skshape._introspection import find_transformer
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
<p>Every figure comes from cross-validation: no model judged a stamp that it had seen.
<table>{facts}</table>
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
</html>
"""
_GALLERIES = ("false_positives", "false_negatives", "true_positives", "true_negatives")


def make_report(
    facts: dict[str, str],
    matrix: NDArray,
    classifier: Any,
    data: Labelled,
    probability: NDArray,
    rows: NDArray,
) -> str:
    """The page, from cross-validated probabilities and each stamp's input row."""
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
        gallery.indices = rows[gallery.indices]
        gallery.ax_.clear()
        galleries.append(
            "<p>" + _image(gallery.plot(gallery.ax_).figure_, gallery.title)
        )
    return _PAGE.format(
        facts="".join(f"\n<tr><th>{k}<td>{escape(v)}" for k, v in facts.items()),
        matrix=matrix,
        curves="\n".join(curves),
        galleries="\n".join(galleries),
    )


def _image(figure: Any, text: str) -> str:
    png, dpi = BytesIO(), 150
    figure.savefig(png, format="png", dpi=dpi)
    pyplot().close(figure)
    source = f"data:image/png;base64,{b64encode(png.getvalue()).decode()}"
    width = round(94 * figure.get_figwidth())
    return f'<img alt="{escape(text)}" width="{width}" src="{source}">'
