"""Fitted models in other processes, threads and file systems."""

import os
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_union

import skshape
from skshape import BayesTemplateTransformer, KLDivergenceTransformer, _base
from skshape.datasets import make_stamps

from helpers import run_python

X, y = make_stamps(300, random_state=0)


@pytest.fixture(scope="module")
def model():
    shape = make_union(
        KLDivergenceTransformer(n_jobs=2), BayesTemplateTransformer(n_jobs=2)
    )
    return Pipeline(
        [("shape", shape), ("classify", LogisticRegression(max_iter=500))]
    ).fit(X, y)


@pytest.mark.parametrize("library", ["pickle", "joblib", "skops.io"])
def test_a_stored_model_gives_the_same_scores_in_a_fresh_process(
    model, library, tmp_path
):
    with open(tmp_path / "model", "wb") as file:
        pytest.importorskip(library).dump(model, file)
    ours = [
        "skshape.bayes.BayesTemplateTransformer",
        "skshape.divergence.KLDivergenceTransformer",
    ]
    options = {"trusted": ours} if library == "skops.io" else {}
    code = f"""
import numpy, skshape, {library}
model = {library}.load(open("model", "rb"), **{options})
X, _ = skshape.datasets.make_stamps(300, random_state=0)
numpy.save("out", model.predict_proba(X))
"""
    run_python(code, tmp_path)
    assert_array_equal(np.load(tmp_path / "out.npy"), model.predict_proba(X))


def test_fitted_state_is_only_small_arrays_and_plain_values(model):
    model.predict(X)
    for _, transformer in model["shape"].transformer_list:
        state = transformer.__getstate__()
        assert state["_format_version"] == _base.FORMAT_VERSION
        plain = np.ndarray | tuple | str | int | float | None
        assert all(isinstance(value, plain) for value in state.values())
        assert len(pickle.dumps(transformer)) < 3 * X[0].nbytes


def test_a_newer_format_is_refused(model, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(_base, "FORMAT_VERSION", _base.FORMAT_VERSION + 1)
        stored = pickle.dumps(model)
    with pytest.raises(ValueError, match=r"newer skshape.*Upgrade"):
        pickle.loads(stored)


def test_eight_threads_at_once_get_the_same_scores(model, small_tiles):
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(model.predict_proba, [X[:40]] * 8))
    assert_array_equal(results, [model.predict_proba(X[:40])] * 8)


def test_grid_search_in_two_processes_gets_the_same_scores(model):
    grid = {"shape__bayestemplatetransformer__width": [7, 13]}
    one, two = (GridSearchCV(model, grid, cv=2, n_jobs=n).fit(X, y) for n in (1, 2))
    assert_allclose(
        two.cv_results_["mean_test_score"], one.cv_results_["mean_test_score"]
    )


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork here")
def test_a_forked_child_gets_the_same_scores(model, tmp_path):
    joblib.dump((model, X), tmp_path / "model")
    code = """
import joblib, multiprocessing, skshape._execution.tiles
skshape._execution.tiles._BATCH_SIZE = 2**14
model, X = joblib.load("model")
before = model.predict_proba(X)
with multiprocessing.get_context("fork").Pool(1) as pool:
    print((pool.apply(model.predict_proba, [X]) == before).all())
"""
    assert run_python(code, tmp_path) == "True\n"


def test_it_runs_where_no_cache_can_be_written(tmp_path):
    # Files stand where numba wants folders, which stops even root from writing.
    package = tmp_path / "skshape"
    shutil.copytree(
        skshape.__path__[0], package, ignore=shutil.ignore_patterns("__pycache__")
    )
    blocked = package / "_kernels" / "__pycache__"
    blocked.touch()
    code = """
import skshape
print(skshape.__path__[0], skshape.kl_divergence([1, 1], [0, 1]).round(3))
"""
    folders = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    assert run_python(code, tmp_path, **folders) == f"{package} 0.693\n"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork here")
def test_threads_in_a_pool_worker_give_the_same_scores_and_no_warning(tmp_path):
    code = """
import multiprocessing, warnings, skshape._execution.tiles
warnings.simplefilter("error")
skshape._execution.tiles._BATCH_SIZE = 2**14
X, _ = skshape.datasets.make_stamps(300, random_state=0)
one, two = (skshape.KLDivergenceTransformer(n_jobs=n).fit(X) for n in (1, 2))
with multiprocessing.get_context("fork").Pool(1) as pool:
    print((pool.apply(two.transform, [X]) == one.transform(X)).all())
"""
    assert run_python(code, tmp_path) == "True\n"


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_cache_that_was_cut_short_is_compiled_anew(pattern, tmp_path):
    code = "import skshape; print(skshape.kl_divergence([1, 1], [0, 1]).round(3))"
    settings = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "NUMBA_DISABLE_JIT": "0"}
    run_python(code, tmp_path, **settings)
    sizes = {path: path.stat().st_size for path in tmp_path.rglob(pattern)}
    for path, size in sizes.items():
        os.truncate(path, size // 2)
    assert run_python(code, tmp_path, **settings) == "0.693\n"
    assert sizes and all(path.stat().st_size > n // 2 for path, n in sizes.items())


def test_importing_the_package_loads_nothing_heavy(tmp_path):
    code = (
        "import skshape, sys; print({'sklearn', 'numba', 'numpy'} & set(sys.modules))"
    )
    assert run_python(code, tmp_path) == "set()\n"


def test_every_public_name_loads():
    assert all(getattr(skshape, name) for name in dir(skshape))
    assert not hasattr(skshape, "no_such_name")
