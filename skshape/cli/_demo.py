"""``skshape demo``: both jobs, on simulated data."""

import pickle
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import FeatureUnion, Pipeline

from skshape import (
    BayesTemplateTransformer,
    KLDivergenceTransformer,
    TemplateDetector,
    detect,
    plot,
)
from skshape.cli import _outputs
from skshape.datasets import make_five_peaks, make_stamps
from skshape.templates import gaussian

Pictures = dict[str, Callable[[], Any]]


def run(args: Namespace) -> int:
    """Tune, test and store a stamp classifier, search a signal, and draw both."""
    pictures = _vet() | _search()
    if not find_spec("matplotlib"):
        print("\nFor pictures too, run `pip install matplotlib`.")
        return 0
    _outputs.pyplot()
    args.folder.mkdir(parents=True, exist_ok=True)
    for name, draw in pictures.items():
        _outputs.save_figure(draw().figure_, args.folder / f"{name}.png")
    print(f"\nSaved {len(pictures)} pictures in {args.folder.absolute()}")
    return 0


def _vet() -> Pictures:
    print("Vetting 3,000 simulated stamps (the first run also compiles the kernels)")
    X, y = make_stamps(3000, random_state=0)
    X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
    shape = FeatureUnion(
        [("kl", KLDivergenceTransformer()), ("bayes", BayesTemplateTransformer())]
    )
    model = Pipeline(
        [("shape", shape), ("classify", LogisticRegression(max_iter=1000))]
    )
    grid = {
        "shape__kl__sigma": [0.7, 1.4],
        "shape__bayes__sigma": [0.7, 1.4, 2.8],
        "shape__bayes__width": [7, 13],
    }
    search = GridSearchCV(model, grid, cv=3, scoring="neg_log_loss")
    search.fit(X_train, y_train)
    print("Best parameters:")
    for name, value in search.best_params_.items():
        print(f"  {name} = {value}")

    predicted = search.predict(X_test)
    print(f"Held-out accuracy: {np.mean(predicted == y_test):.1%}")
    print("Confusion matrix (rows: artefact, source; columns: as predicted):")
    print(confusion_matrix(y_test, predicted))
    stored = pickle.dumps(search.best_estimator_)
    same = np.sum(pickle.loads(stored).predict(X_test) == predicted)
    print(f"Pickled to {len(stored):,} bytes; reloaded, {same} of {len(X_test)} agree")

    held_out = search, X_test, y_test
    gallery = partial(plot.GalleryDisplay.from_estimator, *held_out)
    source, template = X_test[y_test == 1][0], gaussian((21, 21), 1.4)
    return {
        "score": partial(plot.ScoreDisplay.from_estimator, *held_out),
        "probabilities": partial(plot.ProbabilityDisplay.from_estimator, *held_out),
        "false_positives": partial(gallery, select="false_positives"),
        "false_negatives": partial(gallery, select="false_negatives"),
        "most_confident": gallery,
        "fit": partial(plot.FitDisplay.from_template, source, template),
    }


def _search() -> Pictures:
    print("\nSearching the published five-peak signal", flush=True)
    signal, positions, amplitudes = make_five_peaks()
    table = detect(signal, sigma=150**0.5)
    print("  position  (truth)  amplitude  (truth)    snr    ln BF")
    shown = table[["position_0", "amplitude", "snr", "log_bayes"]]
    for position, amplitude, snr, log_bayes in shown:
        i = abs(positions - position).argmin()
        found = f"{position:10.1f}{positions[i]:8}{amplitude:12.1f}{amplitudes[i]:8.1f}"
        print(f"{found}{snr:8.1f}{log_bayes:9.1f}")
    detector = TemplateDetector(sigma=150**0.5).fit([signal])
    return {"scan": partial(plot.ScanDisplay.from_estimator, detector, signal)}
