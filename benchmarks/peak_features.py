"""`PeakFeatures` beside other ways to a matrix; its speed, and that of frames."""

import warnings
from functools import partial

import numpy as np
from scipy.ndimage import gaussian_filter1d, uniform_filter1d
from scipy.signal import find_peaks, peak_widths
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import LinearRegression, RidgeCV
from sklearn.metrics import r2_score
from sklearn.model_selection import (
    GridSearchCV,
    LeaveOneGroupOut,
    LeaveOneOut,
    cross_val_predict,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, LabelBinarizer, StandardScaler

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
    publish("accuracy.md", "peak features", text)


def above_snip(X, positions, reach=20, width=7):
    """Sums at the positions, above a baseline that is clipped from ever farther."""
    under = X.astype(float)
    for k in range(1, reach + 1):
        means = (under[:, : -2 * k] + under[:, 2 * k :]) / 2
        under[:, k:-k] = np.minimum(under[:, k:-k], means)
    return uniform_filter1d(X - under, width)[:, positions.round().astype(int)]


def isolates(data):
    """For each way to a matrix: a classifier's accuracy, and how repeats differ."""
    X, cultures = data["counts"], data["culture"]
    features = PeakFeatures().fit(X[cultures == 1])

    def accuracy(matrix, classifier, y):
        roots = np.sqrt(matrix)
        matrix = roots / roots.sum(axis=1, keepdims=True)
        model = make_pipeline(StandardScaler(), classifier)
        scores = cross_val_predict(
            model, matrix, y, groups=cultures, cv=LeaveOneGroupOut()
        )
        return f"{np.mean(scores.argmax(axis=1) == y.argmax(axis=1)):.3f}"

    y, cells = LabelBinarizer().fit_transform(data["isolate"]), []
    for matrix in features.transform(X), above_snip(X, features.positions_):
        matrix = np.maximum(matrix, 0) + 1e-12
        shares = matrix / matrix.sum(axis=1, keepdims=True)
        apart = 2 * abs(shares[::2] - shares[1::2]) / (shares[::2] + shares[1::2])
        ridge = RidgeCV(np.logspace(-1, 4, 11))
        cells.append([accuracy(matrix, ridge, y), f"{np.median(apart):.0%}"])
    cells.append([accuracy(X.clip(0), PLSRegression(20), y), ""])
    names = (
        "20 bacteria by their mass spectra: accuracy",
        "how far their repeats differ",
    )
    return [[name, *row] for name, *row in zip(names, *cells, strict=True)]


def held_out_r2(X, y, pick, **options):
    """Of a line through the column or the sum that `pick` chooses, and of PLS."""
    features = PeakFeatures(**options).fit(X)
    at = features.positions_
    columns = pick(features.transform(X), at), pick(above_snip(X, at), at)
    ways = [(LinearRegression(), column[:, None]) for column in columns]
    return [
        f"{r2_score(y, cross_val_predict(model, matrix, y, cv=LeaveOneOut())):.3f}"
        for model, matrix in [*ways, (PLSRegression(5), X)]
    ]


def real():
    records, powders = real_data("records/*.npz"), real_data("measure/powders.npz")
    wines, powders = records["wine"]["signal"][:, 7450:7850], powders["powders"]
    main = abs(powders["angle"] - 26.5).argmin()
    triplet = held_out_r2(
        wines, wines[:, 120:280].sum(axis=1), lambda F, at: F @ (abs(at - 200) < 80)
    )
    quartz = held_out_r2(
        powders["counts"],
        powders["quartz"],
        lambda F, at: F[:, abs(at - main).argmin()],
    )
    rows = [
        *isolates(records["isolates"]),
        ["an NMR triplet's plain sum in 20 wines: R²", *triplet],
        ["quartz in 8 powders, from its main X-ray line: R²", *quartz],
    ]
    header = ["held out", "`PeakFeatures()`", "sums above SNIP", "PLS on the points"]
    publish("accuracy.md", "real features", table(header, rows))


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
    warnings.filterwarnings("ignore", "Samples .* were left unshifted")
    run_parts(accuracy, real, speed)
