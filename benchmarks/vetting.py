"""The stamp classifier on real survey stamps, with its defaults."""

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, roc_auc_score, roc_curve
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from threadpoolctl import threadpool_limits

from skshape import KLDivergenceTransformer, ShapeFeatures, make_stamp_classifier
from skshape.datasets import make_stamps

from common import FOLDS, publish, race, real_data, table


def central_pixels(X):
    return X[..., 15:36, 15:36].reshape(len(X), -1)


def metrics(y, probability):
    """AUC, the share of artefacts rejected at 95% recall, and the Brier score."""
    accepted, recall, _ = roc_curve(y, probability, drop_intermediate=False)
    rejected = 1 - accepted[recall >= 0.95][0]
    return roc_auc_score(y, probability), rejected, brier_score_loss(y, probability)


def cells(auc, rejected, brier):
    return [f"{auc:.3f}", f"{rejected:.1%}", f"{brier:.3f}"]


def cross_validate(model, X, y, groups, n_labels=None):
    """Mean `metrics` over the folds, training on at most `n_labels` of each."""
    rng, results = np.random.default_rng(0), []
    for train, test in FOLDS.split(X, y, groups):
        for _ in range(3 if n_labels else 1):
            some = rng.permutation(train)[:n_labels] if n_labels else train
            fitted = clone(model).fit(X[some], y[some])
            results.append(metrics(y[test], fitted.predict_proba(X[test])[:, 1]))
    return np.mean(results, axis=0)


def accuracy(three, y, groups):
    one, linear = three[:, 2], LogisticRegression()
    published = make_pipeline(KLDivergenceTransformer(width=21), linear)
    forest = make_pipeline(
        FunctionTransformer(central_pixels), RandomForestClassifier(300, random_state=0)
    )
    models = {
        "default, three channels": (
            make_stamp_classifier(channel_axis=1, random_state=0),
            three,
        ),
        "`LogisticRegression`, three channels": (
            make_stamp_classifier(estimator=linear, channel_axis=1),
            three,
        ),
        "random forest on pixels, three channels": (forest, three),
        "default, difference": (make_stamp_classifier(random_state=0), one),
        "`LogisticRegression`, difference": (
            make_stamp_classifier(estimator=linear),
            one,
        ),
        "random forest on pixels, difference": (forest, one),
        "the published filter, difference": (published, one),
    }
    header = ["model", "AUC", "artefacts rejected at 95% recall", "Brier score"]
    rows = [
        [name, *cells(*cross_validate(*pair, y, groups))]
        for name, pair in models.items()
    ]
    publish("accuracy.md", "vetting", table(header, rows))

    sizes = [50, 100, 200, 400, 800]
    rows = [
        [name, *(f"{cross_validate(*pair, y, groups, n)[0]:.3f}" for n in sizes)]
        for name, pair in models.items()
    ]
    publish("accuracy.md", "learning", table(["AUC by number of labels", *sizes], rows))

    simulated, rows = make_stamps(5000, random_state=0), []
    for name in [
        "default, difference",
        "`LogisticRegression`, difference",
        "the published filter, difference",
    ]:
        model = clone(models[name][0]).fit(*simulated)
        rows.append(
            [name, *cells(*metrics(y, model.predict_proba(one[:, 15:36, 15:36])[:, 1]))]
        )
    publish("accuracy.md", "transfer", table(header, rows))


def speed(three, y):
    X = np.tile(three, (8, 1, 1, 1)).astype("f4")
    features, many = (
        ShapeFeatures(channel_axis=1).fit(X),
        make_stamps(60_000, random_state=0),
    )
    with threadpool_limits(1):
        ours, read = race(lambda: features.transform(X), X.max)
        small, large = race(
            lambda: make_stamp_classifier(channel_axis=1).fit(X[:1000], y[:1000]),
            lambda: make_stamp_classifier().fit(*many),
            rounds=2,
        )
    rows = [
        [
            "features of a 3x51x51 stamp",
            f"{ours / len(X) * 1e6:.0f} us, {ours / read:.0f}x `X.max()`",
        ],
        ["fitting 1,000 of those", f"{small:.1f} s"],
        ["fitting 60,000 of 21x21", f"{large:.1f} s"],
    ]
    publish("performance.md", "vetting", table(["work", "time"], rows))


def main():
    des = real_data("stamps/des.npz")["des"]
    three = np.stack([des[name] for name in ("science", "reference", "difference")], 1)
    accuracy(three, des["label"], des["group"])
    speed(three, des["label"])


if __name__ == "__main__":
    main()
