"""Dask arrays stay lazy, and give the in-memory results."""

import os
import signal
import time

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from skshape import (
    BayesTemplateTransformer,
    KLDivergenceTransformer,
    ShapeFeatures,
    kl_divergence,
    log_bayes_factor,
    log_evidence_shape,
    scan,
)
from skshape.datasets import make_stamps
from skshape.templates import gaussian

from helpers import assert_scores

da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")

X, y = make_stamps(60, random_state=0)
TRANSFORMERS = [KLDivergenceTransformer, BayesTemplateTransformer, ShapeFeatures]


@pytest.mark.parametrize("window", [(8,), (9,), (30,), (4, 7), (20, 3)])
@pytest.mark.parametrize(
    "chunks", [-1, (1, 7, 11), (2, 3, 2), ((2,), (19, 1), (1, 28, 1))]
)
def test_scan_is_the_same_for_any_chunking(window, chunks):
    data = np.random.default_rng(0).normal(size=(2, 20, 30))
    data[0, 5, 5] = np.nan
    lazy = scan(da.from_array(data, chunks), gaussian(window, 2))
    assert isinstance(lazy, da.Array) and lazy.shape == data.shape
    assert_scores(lazy.compute(), scan(data, gaussian(window, 2)))


@pytest.mark.parametrize(
    "function", [kl_divergence, log_bayes_factor, log_evidence_shape]
)
@pytest.mark.parametrize("chunks", [-1, (7, 21, 21), (25, 8, 13)])
def test_functions_are_the_same_for_any_chunking(function, chunks):
    stamps, template = np.ma.masked_greater(X, 4), gaussian((21, 21), 1.4)
    lazy = function(da.from_array(stamps, chunks), template)
    assert isinstance(lazy, da.Array) and lazy.dtype == np.float32
    assert_scores(lazy.compute(), function(stamps, template))
    assert_scores(
        function(da.from_array(X[0], 8), template).compute(), function(X[0], template)
    )


@pytest.mark.parametrize("transformer", TRANSFORMERS)
@pytest.mark.parametrize(
    ("shape", "chunks", "axis"),
    [
        ((60, 21, 21), (7, 8, 21), None),
        ((60, 441), (25, 100), None),
        ((20, 3, 21, 21), (6, 2, 21, 9), 1),
    ],
)
def test_transform_is_the_same_for_any_chunking(transformer, shape, chunks, axis):
    data, estimator = X.reshape(shape), transformer(channel_axis=axis)
    lazy = estimator.fit_transform(da.from_array(data, chunks))
    assert isinstance(lazy, da.Array)
    assert_scores(lazy.compute(), estimator.transform(data))


@pytest.mark.parametrize("transformer", TRANSFORMERS)
def test_rows_picked_by_a_lazy_mask_can_be_transformed(transformer):
    picked = da.from_array(X, (25, 21, 21))[da.from_array(y == 1, 25)]
    estimator = transformer().fit(X)
    assert_scores(estimator.transform(picked).compute(), estimator.transform(X[y == 1]))


@pytest.mark.parametrize("transformer", TRANSFORMERS)
def test_fit_and_transform_compute_nothing(transformer):
    unreadable = da.from_array(X).map_blocks(lambda block: 1 // 0, meta=X[:0])
    lazy = transformer().fit_transform(unreadable)
    with pytest.raises(ZeroDivisionError):
        lazy.compute()


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with (
        distributed.LocalCluster(host="127.0.0.1", **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def test_grid_search_runs_on_a_cluster(client):
    model = make_pipeline(BayesTemplateTransformer(), LogisticRegression())
    search = GridSearchCV(
        model, {"bayestemplatetransformer__width": [7, 13]}, cv=2, n_jobs=2
    )
    with joblib.parallel_config(backend="dask"):
        remote = search.fit(X, y).cv_results_["mean_test_score"]
    local = search.set_params(n_jobs=1).fit(X, y).cv_results_["mean_test_score"]
    assert_allclose(remote, local)


def test_a_scan_survives_a_worker_killed_part_way(client, tmp_path):
    def hold(block, block_id=None):
        """The worker that gets the middle block first reports itself, and waits."""
        if block_id == (10,) and not (tmp_path / "pid").exists():
            (tmp_path / "new").write_text(str(os.getpid()))
            (tmp_path / "new").rename(tmp_path / "pid")
            time.sleep(60)
        return block

    data, template = np.random.default_rng(0).normal(size=20_000), gaussian(31, 4)
    held = da.from_array(data, 1000).map_blocks(hold, meta=data[:0])
    workers = set(client.run(os.getpid).values())
    future = client.compute(scan(held, template))
    deadline = time.monotonic() + 60
    while not (tmp_path / "pid").exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    victim = int((tmp_path / "pid").read_text())
    assert victim in workers and not future.done()
    os.kill(victim, signal.SIGKILL)
    assert_scores(future.result(timeout=120), scan(data, template))
