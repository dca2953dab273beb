"""The KL divergence's published values, and its agreement with the plain formula."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.ndimage import gaussian_filter

from skshape import KLDivergenceTransformer, kl_divergence
from skshape.templates import gaussian

import reference
from helpers import UNIFORM_KL, needs_jit

POINT = np.zeros((21, 21))
POINT[10, 10] = 1
PSF = gaussian_filter(POINT, 1.4)


@pytest.mark.parametrize(
    ("stamp", "as_it_is", "minimum_off"),
    [
        (PSF, 0, 0),
        (np.roll(PSF, 2, axis=0), 1.02651981, 1.02651981),
        (gaussian_filter(POINT, 2.8), 0.63626512, 0.63623008),
        (np.random.RandomState(42).poisson(100, (21, 21)), 2.56967704, 2.61440160),
        (np.ones((21, 21)), UNIFORM_KL, UNIFORM_KL),
    ],
)
def test_published_values(stamp, as_it_is, minimum_off):
    assert_allclose(kl_divergence(stamp, PSF, subtract_min=False), as_it_is, atol=1e-7)
    assert_allclose(kl_divergence(stamp, PSF), minimum_off, atol=1e-7)
    assert_allclose(
        KLDivergenceTransformer().fit_transform([stamp]), minimum_off, atol=1e-7
    )
    assert kl_divergence(stamp, PSF) >= 0


def test_the_transformers_gaussian_is_scipys():
    template = KLDivergenceTransformer().fit([PSF]).template_
    assert np.count_nonzero(template) == 169
    assert_allclose(template / template.sum(), PSF, atol=1e-15)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(
    ("dtype", "tolerance"), [("f4", 1e-5), ("f8", 1e-8), ("u2", 1e-8)]
)
def test_random_stamps_match_the_reference(seed, dtype, tolerance):
    rng = np.random.default_rng(seed)
    shape = rng.integers(3, [200, 30, 9][seed % 3], 1 + seed % 3)
    template = rng.random(shape) * (rng.random(shape) < 0.8)
    stamps = (
        rng.random((12, *shape)) ** rng.integers(1, 30) * 3e4 + seed % 2 * 3e4
    ).astype(dtype)
    if dtype != "u2":
        stamps[:4][rng.random((4, *shape)) < 0.2] = [np.nan, np.inf, -np.inf][seed % 3]
    subtract_min = seed < 8
    scores = kl_divergence(stamps, template, subtract_min=subtract_min)
    expected = [reference.kl_divergence(s, template, subtract_min) for s in stamps]
    assert scores.dtype == ("f4" if dtype == "f4" else "f8")
    assert_allclose(scores, expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize("value", [np.nan, 0, -7.1, 3e38, 1e-45])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_blank_stamp_scores_as_a_uniform_one(value, dtype):
    stamp = np.full((21, 21), value, dtype)
    assert_allclose(kl_divergence(stamp, PSF), UNIFORM_KL, atol=1e-6)
    stamp[3] = np.nan
    assert_allclose(kl_divergence(stamp, PSF), UNIFORM_KL, atol=1e-6)


def test_one_nan_barely_moves_a_noise_stamp():
    stamps = np.random.default_rng(0).normal(size=(2, 21, 21))
    stamps[1] = stamps[0]
    stamps[1, 9, 9] = np.nan
    assert_allclose(*kl_divergence(stamps, PSF), atol=0.05)


def test_the_largest_float32_values_do_not_overflow():
    stamp = np.random.default_rng(0).normal(size=(21, 21)).astype("f4")
    stamp[3, 4], stamp[9, 9] = -3.4e38, 3.4e38
    assert_allclose(
        kl_divergence(stamp, PSF), reference.kl_divergence(stamp, PSF), atol=1e-5
    )


def test_negative_values_are_refused_where_they_have_no_meaning():
    with pytest.raises(ValueError, match="negative pixels"):
        kl_divergence(PSF - 1e-3, PSF, subtract_min=False)
    with pytest.raises(ValueError, match="template has negative"):
        kl_divergence(PSF, PSF - 1e-3)


def test_threads_give_the_same_scores_and_pass_errors_on(small_tiles):
    stamps = np.random.default_rng(0).random((40, 21, 21))
    assert (kl_divergence(stamps, PSF, n_jobs=2) == kl_divergence(stamps, PSF)).all()
    with pytest.raises(ValueError, match="negative pixels"):
        kl_divergence(-stamps, PSF, subtract_min=False, n_jobs=2)


@needs_jit
def test_float32_sums_keep_their_precision_on_a_large_stamp():
    stamp, template = np.full((1500, 1500), 0.1, "f4"), gaussian((1500, 1500), 300)
    stamp[0, 0] = 0
    expected = reference.kl_divergence(stamp, template)
    assert kl_divergence(stamp, template) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", ">u2"])
def test_integers_score_as_their_floats_do_even_if_blank_or_masked(dtype):
    limits = np.iinfo(np.dtype(dtype).newbyteorder("="))
    X = np.random.default_rng(0).integers(limits.min, limits.max, (5, 9, 9))
    X[0] = limits.max
    transformer = KLDivergenceTransformer().fit(X)
    for stamps in (X, np.ma.masked_greater(X, limits.max // 2)):
        expected = transformer.transform(stamps.astype(float))
        assert_allclose(transformer.transform(stamps.astype(dtype)), expected)
