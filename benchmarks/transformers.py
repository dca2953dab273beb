"""The two transformers on real data: a grid search on stamps, and a scan of an ECG."""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import FeatureUnion, Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from skshape import BayesTemplateTransformer, KLDivergenceTransformer, scan
from skshape.templates import gaussian

from common import FOLDS, publish, race, real_data, reference, table, timed


def nested_search(X, y, groups):
    """AUC of a grid search on folds that it never saw."""
    shape = FeatureUnion(
        [("kl", KLDivergenceTransformer()), ("bayes", BayesTemplateTransformer())]
    )
    model = Pipeline(
        [
            ("shape", shape),
            ("scale", StandardScaler()),
            ("classify", LogisticRegression()),
        ]
    )
    grid = {
        "shape__kl__sigma": [0.7, 1.4, 2.8],
        "shape__bayes__sigma": [0.7, 1.4, 2.8],
        "shape__bayes__width": [7, 13, 21],
    }
    scores = []
    for train, test in FOLDS.split(X, y, groups):
        search = GridSearchCV(model, grid, cv=FOLDS, scoring="roc_auc")
        search.fit(X[train], y[train], groups=groups[train])
        scores.append(roc_auc_score(y[test], search.decision_function(X[test])))
    return np.mean(scores)


def main():
    des = real_data("stamps/des.npz")["des"]
    X, y, groups = des["difference"][:, 15:36, 15:36], des["label"], des["group"]
    published = make_pipeline(KLDivergenceTransformer(), LogisticRegression())
    alone = cross_val_score(published, X, y, groups=groups, cv=FOLDS, scoring="roc_auc")
    nested, seconds = timed(lambda: nested_search(X, y, groups))

    signal, template = real_data("ecg/100.npz")["100"]["signal"], gaussian(151, 4)
    (scan_seconds,) = race(lambda: scan(signal, template))
    positions = np.r_[:100, 100 : len(signal) : 97, len(signal) - 100 : len(signal)]
    expected = reference.scan(signal, template, positions[:, None])
    error = abs(scan(signal, template)[positions] - expected) / np.maximum(
        1, abs(expected)
    )

    rows = [
        [
            "DES differences, central 21x21: the published filter",
            f"AUC {alone.mean():.3f}",
        ],
        [
            "the union of both transformers, 27 settings, nested grouped folds",
            f"AUC {nested:.3f}, in {seconds:.0f} s",
        ],
        [
            f"`scan` of a 30-minute ECG, {len(signal):,} samples, width 151",
            f"{scan_seconds * 1e3:.0f} ms",
        ],
        [
            f"its largest error from the plain formula, at {len(positions):,} places",
            f"{error.max():.0e}",
        ],
    ]
    publish("accuracy.md", "transformers", table(["work", "result"], rows))


if __name__ == "__main__":
    main()
