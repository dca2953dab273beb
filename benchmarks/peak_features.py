"""`PeakFeatures` beside other ways to a matrix; its speed, and that of frames."""

import warnings
from functools import partial

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import find_peaks, peak_widths
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skshape import PeakFeatures, detect
from skshape.datasets import make_image, make_runs

from common import publish, race, real_data, run_parts, table, timed


def binned_heights(X, size=40):
    """The heights that `find_peaks` gives, summed in bins of so many points."""
    matrix = np.zeros((len(X), X.shape[1] // size + 1))
    for row, run in zip(matrix, gaussian_filter1d(X, 2), strict=True):
        at, _ = find_peaks(run, prominence=2)
        np.add.at(row, at // size, run[at])
    return matrix


def accuracy(seeds=3):
    bins = [{"size": size} for size in (10, 20, 40, 80)]
    models = {
        "`PeakFeatures()`, `RidgeCV`": make_pipeline(PeakFeatures(), RidgeCV()),
        "PLS on the points, components tuned": GridSearchCV(
            PLSRegression(), {"n_components": [5, 10, 20, 40]}, cv=3
        ),
        "`find_peaks` in bins, size tuned, `RidgeCV`": GridSearchCV(
            make_pipeline(FunctionTransformer(binned_heights), RidgeCV()),
            {"functiontransformer__kw_args": bins},
            cv=3,
        ),
    }
    drifts = {"no drift": {"drift": 0, "stretch": 0}, "3 sigma and 1%": {}}

    def r2(model, **drift):
        scores = []
        for seed in range(seeds):
            X, areas, _ = make_runs(120, n_peaks=15, random_state=seed, **drift)
            smallest = areas[:, areas.mean(axis=0).argmin()]
            scores.append(cross_val_score(model, X, smallest, cv=3).mean())
        return f"{np.mean(scores):.3f}"

    rows = [
        [name, *(r2(model, **d) for d in drifts.values())]
        for name, model in models.items()
    ]
    text = table(["cross-validated R²", *drifts], rows)
    powders = real_data("measure/powders.npz")["powders"]
    features = PeakFeatures(coordinate=powders["angle"]).fit(powders["counts"])
    areas = features.transform(powders["counts"])
    main = abs(features.positions_ - 26.5).argmin()
    of_quartz = np.corrcoef(areas[:, main], powders["quartz"])[0, 1] ** 2
    text += (
        f"\n\nIn X-ray patterns of eight mixtures it finds {areas.shape[1]} peaks. "
        "The area of quartz's main line follows its weighed share with an R² of "
        f"{of_quartz:.3f}."
    )
    publish("accuracy.md", "peak features", text)


def tops_and_widths(X):
    return [peak_widths(run, find_peaks(run, prominence=6)[0]) for run in X]


def speed():
    X = make_runs(1000, length=2000, n_peaks=30, random_state=0)[0]
    features = PeakFeatures(4).fit(X[:20])
    fit, transform = (
        timed(partial(call, X))[1] for call in (features.fit, features.transform)
    )
    search = timed(partial(detect, X, 4, frames=True))[1]
    (peer,) = race(partial(tops_and_widths, X), rounds=2)
    rows = [
        [
            "`fit`, 1,000 runs of 2,000 points with 30 peaks",
            f"{fit:.1f}",
            f"{fit / search:.2f}x `detect` on each",
        ],
        [
            "`transform` of them",
            f"{transform:.1f}",
            f"{transform / peer:.0f}x `find_peaks` and `peak_widths`",
        ],
    ]
    image = make_image((2048, 2048), 2500, amplitude=(5, 50), random_state=0)[0]
    (whole,) = race(partial(detect, image, 1.5), rounds=1)
    for side in (512, 256, 64):
        frames = (
            image.reshape(-1, side, 2048 // side, side)
            .swapaxes(1, 2)
            .reshape(-1, side, side)[:256]
        )
        seconds = timed(partial(detect, frames, 1.5, frames=True))[1]
        ratio = seconds / frames.size / (whole / image.size)
        rows.append(
            [
                f"`detect`, {len(frames)} frames of {side}x{side}",
                f"{seconds:.1f}",
                f"{ratio:.1f}x one image of 2048x2048, for each pixel",
            ]
        )
    publish("performance.md", "many records", table(["work", "seconds", "time"], rows))


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "y residual is constant")  # of PLS
    run_parts(accuracy, speed)
