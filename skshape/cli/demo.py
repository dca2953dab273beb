"""``skshape demo``: both jobs, on simulated data."""

import pickle

import numpy as np
from scipy.signal import find_peaks
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline, make_union

from skshape import BayesTemplateTransformer, KLDivergenceTransformer, scan
from skshape.datasets import make_five_peaks, make_stamps
from skshape.templates import gaussian


def demo() -> None:
    """Tune, test and store a stamp classifier, then search a signal."""
    print("Vetting 3,000 simulated stamps (the first run also compiles the kernels)")
    X, y = make_stamps(3000, random_state=0)
    X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
    shape = make_union(KLDivergenceTransformer(), BayesTemplateTransformer())
    model = Pipeline(
        [("shape", shape), ("classify", LogisticRegression(max_iter=1000))]
    )
    grid = {
        "shape__kldivergencetransformer__sigma": [0.7, 1.4],
        "shape__bayestemplatetransformer__sigma": [0.7, 1.4, 2.8],
        "shape__bayestemplatetransformer__width": [7, 13],
    }
    search = GridSearchCV(model, grid, cv=3, scoring="neg_log_loss").fit(
        X_train, y_train
    )
    print("Best parameters:")
    for name, value in search.best_params_.items():
        print(f"  {name} = {value}")

    predicted = search.predict(X_test)
    print(f"Held-out accuracy: {np.mean(predicted == y_test):.1%}")
    print("Confusion matrix (rows: artefact, source; columns: as predicted):")
    print(confusion_matrix(y_test, predicted))

    stored = pickle.dumps(search.best_estimator_)
    same = np.sum(pickle.loads(stored).predict(X_test) == predicted)
    print(
        f"Pickled to {len(stored):,} bytes and reloaded: {same} of {len(X_test)} agree"
    )

    print("\nSearching the published five-peak signal")
    signal, truth, _ = make_five_peaks()
    scores = scan(signal, gaussian(150, 150**0.5))
    peaks, _ = find_peaks(scores, height=20, distance=50)
    print("   found   truth   ln BF")
    for peak in peaks:
        print(f"{peak:8}{truth[abs(truth - peak).argmin()]:8}{scores[peak]:8.1f}")
