"""The stamp classifier on real survey stamps, with its defaults, beside a CNN.

Name `accuracy`, `learning`, `reviewing`, `unlabelled` or `speed` to run only that.
"""

import sys
import time

import numpy as np
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, roc_auc_score, roc_curve
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

from skshape import KLDivergenceTransformer, make_stamp_classifier
from skshape._review.stamps import most_doubtful
from skshape.datasets import inject_sources, make_stamps

import cnn
from common import FOLDS, publish, race, real_data, table

PAGE, REVIEWED = 30, (30, 60, 120, 180, 240, 360, 480)
DEFAULT = make_stamp_classifier(channel_axis=1, random_state=0)
LINEAR = make_stamp_classifier(
    estimator=LogisticRegression(max_iter=999), channel_axis=1
)
PUBLISHED = make_pipeline(
    KLDivergenceTransformer(width=21, channel_axis=1), LogisticRegression()
)


def surveys():
    """Stamps of shape (n, channels, rows, columns), labels and groups, by name."""
    des, stars = (real_data(f"stamps/{name}.npz")[name] for name in ("des", "stars"))
    three = np.stack([des[name] for name in ("science", "reference", "difference")], 1)
    return {
        "DES": (three, des["label"], des["group"]),
        "DES, difference": (three[:, 2:], des["label"], des["group"]),
        "stars": (stars["stamps"][:, None], stars["label"], stars["group"]),
    }


def metrics(y, probability):
    """AUC, the share of artefacts rejected at 95% recall, and the Brier score."""
    accepted, recall, _ = roc_curve(y, probability, drop_intermediate=False)
    rejected = 1 - accepted[recall >= 0.95][0]
    return roc_auc_score(y, probability), rejected, brier_score_loss(y, probability)


def cross_validate(model, X, y, groups, n_labels=None):
    """Mean `metrics` and seconds to fit, training on at most `n_labels` in a fold."""
    rng, results = np.random.default_rng(0), []
    for train, test in FOLDS.split(X, y, groups):
        some = rng.permutation(train)[:n_labels] if n_labels else train
        start = time.process_time()
        fitted = clone(model).fit(X[some], y[some])
        seconds = time.process_time() - start
        probability = fitted.predict_proba(X[test])[:, 1]
        results.append([*metrics(y[test], probability), seconds])
    return np.mean(results, axis=0)


def accuracy(data):
    peers = {"CNN": cnn.ConvNet(), "`LogisticRegression`": LINEAR}
    rows = []
    for name, survey in data.items():
        clone(DEFAULT).fit(*survey[:2]).predict(survey[0])  # compiles
        others = {"the published filter": PUBLISHED} if "difference" in name else peers
        for label, model in {"default": DEFAULT, **others}.items():
            auc, rejected, brier, seconds = cross_validate(model, *survey)
            cells = f"{auc:.3f}", f"{rejected:.1%}", f"{brier:.3f}", f"{seconds:.1f}"
            rows.append([name, label, *cells])
    header = "stamps", "model", "AUC", "rejected at 95% recall", "Brier score"
    publish("accuracy.md", "accuracy", table([*header, "seconds to fit"], rows))


def learning(data):
    sizes = [50, 100, 200, 400, 800]
    rows = [
        [name, *(f"{cross_validate(DEFAULT, *survey, n)[0]:.3f}" for n in sizes)]
        for name, survey in data.items()
    ]
    publish("accuracy.md", "learning", table(["AUC by number of labels", *sizes], rows))


def review(features, y, train, test, by_doubt, seed):
    """Held-out AUC after each page of a review. The first page is shuffled."""
    pool, seen, aucs = np.random.default_rng(seed).permutation(train), [], []
    for _ in range(max(REVIEWED) // PAGE):
        seen, pool = [*seen, *pool[:PAGE]], pool[PAGE:]
        model = clone(DEFAULT[1:]).fit(features[seen], y[seen])
        aucs.append(roc_auc_score(y[test], model.predict_proba(features[test])[:, 1]))
        if by_doubt:
            pool = pool[most_doubtful(model.predict_proba(features[pool])[:, 1], 0.5)]
    return [aucs[count // PAGE - 1] for count in REVIEWED]


def reviewing(data):
    rows = []
    for name in ("DES", "DES, difference"):
        X, y, groups = data[name]
        features = clone(DEFAULT[0]).fit_transform(X)  # these never see the labels
        for order, by_doubt in {"most doubtful": True, "random": False}.items():
            aucs = [
                review(features, y, train, test, by_doubt, seed)
                for seed, (train, test) in enumerate(FOLDS.split(X, y, groups))
            ]
            rows.append([name, order, *(f"{auc:.3f}" for auc in np.mean(aucs, axis=0))])
    header = ["AUC by number of labels", "order", *REVIEWED]
    publish("accuracy.md", "reviewing", table(header, rows))


def without_labels(make_examples, X, y, groups):
    """Mean AUC, and the shares kept and rejected at a threshold for 95% of sources."""
    results = []
    for train, test in FOLDS.split(X, y, groups):
        examples, labels = make_examples(X[train][y[train] == 0])
        features = clone(DEFAULT[0]).fit_transform(examples)
        scores = cross_val_predict(
            DEFAULT[1:], features, labels, method="predict_proba"
        )
        threshold = np.quantile(scores[labels == 1, 1], 0.05)
        found = clone(DEFAULT).fit(examples, labels).predict_proba(X[test])[:, 1]
        kept, is_real = found >= threshold, y[test] == 1
        auc = roc_auc_score(is_real, found)
        results.append([auc, kept[is_real].mean(), 1 - kept[~is_real].mean()])
    auc, kept, rejected = np.mean(results, axis=0)
    return f"{auc:.3f}", f"{kept:.0%}", f"{rejected:.0%}"


def unlabelled(data):
    def injected(bogus):
        sources = inject_sources(bogus, random_state=0)
        return np.concatenate([bogus, sources]), np.repeat([0, 1], len(bogus))

    def simulated(bogus):
        X, y = make_stamps(2 * len(bogus), width=bogus.shape[-1], random_state=0)
        return X[:, None], y

    rows = [
        [name, label, *without_labels(make_examples, *data[name])]
        for name, label, make_examples in [
            ("DES", "its artefacts and `inject_sources`", injected),
            ("DES, difference", "the same", injected),
            ("DES, difference", "`make_stamps` alone", simulated),
        ]
    ]
    header = ["stamps", "trained on", "AUC", "real ones kept", "bogus ones rejected"]
    publish("accuracy.md", "unlabelled", table(header, rows))


def speed(data):
    X, y, _ = data["DES"]
    cnn.STEPS, cnn.MIRRORS = 1, [()]  # untrained, and at its fastest
    network, model = cnn.ConvNet().fit(X, y), clone(DEFAULT).fit(X.astype("f4"), y)
    rows = []
    for dtype in ("float32", "float64"):
        many = np.tile(X, (8, 1, 1, 1)).astype(dtype)
        ours, theirs = race(
            lambda many=many: model.predict_proba(many),
            lambda many=many: network.predict_proba(many[: len(X)]),
            rounds=3,
        ) / [len(many), len(X)]
        cells = f"{ours * 1e6:.0f} us", f"{theirs * 1e6:.0f} us, {theirs / ours:.0f}x"
        rows.append([f"judging a 3x51x51 stamp in a batch, {dtype}", *cells])
    many = make_stamps(60_000, random_state=0)
    (seconds,) = race(lambda: make_stamp_classifier().fit(*many), rounds=1)
    rows.append(["fitting 60,000 stamps of 21x21", f"{seconds:.1f} s", ""])
    publish("performance.md", "vetting", table(["work", "skshape", "CNN"], rows))


if __name__ == "__main__":
    parts = [accuracy, learning, reviewing, unlabelled, speed]
    with threadpool_limits(1):
        for part in [part for part in parts if part.__name__ in sys.argv] or parts:
            part(surveys())
