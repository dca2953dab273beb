"""The compiled steps of the search, each against its plain twin."""

from dataclasses import replace

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import fft, ndimage
from scipy.spatial import KDTree

from skshape import templates
from skshape._kernels import canvas, fit_report, least_squares, short_rows
from skshape._kernels import peaks as kernel
from skshape._kernels.extrema import find_extrema
from skshape._kernels.pairs import pairs_within
from skshape._kernels.smoothing import smooth_at
from skshape._old_detection.correlation import correlate
from skshape._old_detection.filtering import Filter
from skshape._old_detection.fit import pose
from skshape._old_detection.peaks import peak_table, thin
from skshape._old_detection.query import Query
from skshape._old_detection.samples import Samples
from skshape._old_detection.shapes import Shapes, as_volume, on_three_axes
from skshape._old_detection.spectrum import Spectrum
from skshape._validation.template import check_templates

import reference

SHAPES = [(41,), (15, 18), (7, 8, 9)]
SIGMA = {1: [3.0], 2: [1.5, 2.0], 3: [1.0, 1.2, 1.4]}
FORMS = [(0, 0), (0.7, 0), (-2, 0), (0.3, 0.4), (0.1, -0.3)]  # wings and tail
WHITE = Spectrum(np.array([0.0, 2]), np.ones(2))
RED = replace(WHITE, power=np.array([20.0, 1]))


def shapes_of(shape, template="gaussian"):
    ndim = len(shape)
    sigma = np.array(SIGMA[ndim])
    return Shapes.make(check_templates(template, ndim), sigma, None, None)


def random_peak(shape, wings=0, tail=0, seed=0):
    """Its parameters, and the indices of those that are fitted."""
    rng, ndim = np.random.default_rng(seed), len(shape)
    peak = peak_table(1, ndim)
    peak["amplitude"], peak["wings"], peak["tail"] = 30, wings, tail
    peak["position"] = np.divide(shape, 2) + rng.uniform(-1, 0, ndim)
    peak["log_width"] = rng.uniform(-0.2, 0.2, ndim)
    vector = peak["parameters"][0].copy()
    return vector, np.flatnonzero(vector)


def plain_peak(vector, axes):
    ndim = len(axes)
    center = vector[kernel.LOG_WIDTH - ndim : kernel.LOG_WIDTH]
    widths = SIGMA[ndim] * np.exp(vector[kernel.WINGS - ndim : kernel.WINGS])
    return reference.peak(axes, center, widths, *vector[kernel.WINGS : kernel.KIND])


def box_of(shape):
    return np.r_[0, 0, 0, on_three_axes(np.array(shape), 1)]


def evaluated(compiled, vector, shape):
    rows = np.zeros((kernel.N_FITTED, np.prod(shape)))
    lines = canvas.make_scratch(shape).lines
    canvas.values_in(compiled, vector, box_of(shape), lines, rows)
    return rows


def slope(function, vector, index):
    step = 1e-6 * (np.arange(len(vector)) == index)
    return np.ravel(function(vector + step) - function(vector - step)) / 2e-6


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("form", FORMS)
def test_a_peak_and_its_derivatives_follow_the_formula_on_uneven_samples(shape, form):
    axes = [np.arange(float(n)) for n in shape]
    axes[-1] += np.random.default_rng(0).uniform(-0.5, 0.5, shape[-1])
    vector, free = random_peak(shape, *form)
    rows = evaluated(shapes_of(shape).on(shape, axes[-1]), vector, shape)
    assert_allclose(rows[0], plain_peak(vector, axes).ravel(), atol=1e-7)
    for index in free[1:]:
        expected = slope(lambda v: plain_peak(v, axes), vector, index)
        assert_allclose(rows[index], expected, atol=1e-6)


def test_the_widest_wings_are_a_lorentzians():
    vector, _ = random_peak((41,), wings=0.9999)
    vector[kernel.LOG_WIDTH - 1], vector[kernel.WINGS - 1] = 20, 0
    values = evaluated(shapes_of((41,)).on((41,)), vector, (41,))[0]
    half_width = 3 * np.sqrt(2 * np.log(2))
    assert_allclose(values, templates.lorentzian(41, half_width), atol=1e-4)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_tabled_peak_follows_its_formula_and_has_its_own_slopes(shape):
    compiled = shapes_of(shape, "ricker").on(shape)
    vector, free = random_peak(shape)
    rows = evaluated(compiled, vector, shape)
    bell = plain_peak(vector, [*map(np.arange, shape)]).ravel()
    assert_allclose(rows[0], (1 + 2 * np.log(bell) / len(shape)) * bell, atol=1e-3)
    for index in free[1:]:
        expected = slope(lambda v: evaluated(compiled, v, shape)[0], vector, index)
        assert_allclose(rows[index], expected, atol=1e-6)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("form", FORMS)
def test_drawing_adds_the_peak_even_where_the_edge_cuts_it(shape, form):
    vector, _ = random_peak(shape, *form)
    vector[kernel.LOG_WIDTH - 1] = 0.3
    drawn = np.ones(shape)
    canvas.draw(as_volume(drawn), shapes_of(shape).on(shape), vector[None], -2.0)
    expected = 1 - 60 * plain_peak(vector, [*map(np.arange, shape)])
    assert_allclose(drawn, expected, atol=0.6 if any(form) else 1e-4)  # wings are cut


@pytest.mark.parametrize(
    ("ndim", "form"), [*((1, form) for form in FORMS), (2, (0.4, 0)), (2, (-2, 0))]
)
def test_the_integral_of_a_form_is_the_sum_of_its_values(ndim, form):
    axes = [np.arange(-16, 16, 0.1) if ndim == 2 else np.arange(-128, 128, 0.01)] * ndim

    def gain(form):
        total = reference.peak(axes, 0, 1, *form).sum()
        return total / reference.peak(axes, 0, 1).sum()

    form = np.array(form, float)
    expected = np.r_[gain(form), slope(gain, form, 0), slope(gain, form, 1)]
    actual = kernel.integrate(form[None], ndim)[0]
    assert_allclose(actual[: 4 - ndim], expected[: 4 - ndim], rtol=0.01, atol=1e-4)


@pytest.mark.parametrize(
    ("shape", "forms"),
    [
        *((shape, [(0, 0)]) for shape in SHAPES),
        ((61,), [(0, 0), (0.3, 0.2)]),
        ((15, 30), [(0, 0), (0, 0)]),
    ],
)
@pytest.mark.parametrize("excess", [0, 9], ids=["white", "correlated"])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_the_fit_and_its_covariance_are_those_of_dense_least_squares(
    shape, forms, excess, is_weighted
):
    rng, shapes, level = np.random.default_rng(0), shapes_of(shape), 0.5
    axes, size = [*map(np.arange, shape)], np.prod(shape)
    peaks = np.array([random_peak(shape, *form)[0] for form in forms])
    peaks[:, kernel.LOG_WIDTH - 1] += 9 * np.arange(len(peaks))
    free = peaks != 0

    def model(values):
        vectors = peaks.copy()
        vectors[free] = values
        return sum(v[0] * plain_peak(v, axes) for v in vectors).ravel()

    # White noise by the weights, and cosines up to 1 radian per sigma.
    weights = rng.uniform(0.3, 3, size) if is_weighted else np.ones(size)
    orders = np.indices(shape).reshape(len(shape), -1).T
    frequency = np.linalg.norm(np.pi * orders / shape * shapes.sigma, axis=1)
    impulses = np.eye(size)[frequency < 1].reshape(-1, *shape)
    cosines = fft.idctn(impulses, axes=range(1, impulses.ndim), norm="ortho")
    cosines = cosines.reshape(-1, size)
    covariance = level**2 * (np.diag(1 / weights) + excess * cosines.T @ cosines)
    terms = np.array([np.ones(size), *orders.T])
    noise = 0.7 * np.linalg.cholesky(covariance) @ rng.normal(size=size)
    data = model(peaks[free]) + 0.1 * terms.sum(axis=0) + noise

    samples = Samples.make(data.reshape(shape), shapes.sigma)
    problem = pose(samples, shapes, 1, WHITE)._replace(
        weights=as_volume(weights.reshape(shape) if is_weighted else np.empty(0)),
        step=0.01,
        excess=np.repeat([excess, 0.0], [101, 155]),
    )
    precision = np.broadcast_to(np.r_[problem.priors.precision, 0], free.shape)[free]
    expected, spread, cost = reference.generalised_least_squares(
        data, model, peaks[free], terms, covariance, precision
    )

    fitted, residual = 0.97 * peaks, data.reshape(shape).copy()
    groups = least_squares.Groups(
        boxes=box_of(shape)[None],
        levels=np.array([level]),
        old=peaks[:0],
        old_starts=np.array([0, 0]),
        new=fitted,
        new_starts=np.array([0, len(peaks)]),
        centers=np.zeros(peaks.shape),
    )
    report, blocks = least_squares.fit_groups(
        as_volume(residual),
        problem,
        shapes.on(shape),
        groups,
        iterate=True,
        update=True,
    )
    errors = np.sqrt(spread.diagonal())
    assert_allclose(fitted[free] / errors, expected / errors, rtol=0, atol=0.15)
    assert_allclose(report[:, fit_report.COST], cost, atol=0.05)
    assert_allclose(residual.ravel(), data - model(fitted[free]), atol=1e-3)
    for k, block in enumerate(blocks):
        own, used = np.nonzero(free)[0] == k, free[k, :-1]
        scale = np.outer(errors[own], errors[own])
        actual = block[np.ix_(used, used)]
        assert_allclose(actual / scale, spread[np.ix_(own, own)] / scale, atol=0.03)


@pytest.mark.parametrize("shape", [(500,), (30, 41), (9, 10, 11)])
@pytest.mark.parametrize("least", [0.0, 1.5])
def test_extrema_are_those_of_ndimage(shape, least):
    values = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    is_top = (values == ndimage.maximum_filter(values, 3)) & (values > least)
    is_low = (values == ndimage.minimum_filter(values, 3)) & (values < -least)
    found = find_extrema(as_volume(values), least)
    assert_array_equal(np.sort(found), np.flatnonzero(is_top | is_low))


def test_a_plateau_is_one_extremum():
    values = np.pad(np.ones((2, 3, 4), np.float32), 2)
    assert find_extrema(values, 0.5).tolist() == [values.argmax()]


@pytest.mark.parametrize("ndim", [1, 2, 3])
def test_pairs_are_those_of_a_tree(ndim):
    rng = np.random.default_rng(0)
    a, b, radius = rng.random((80, ndim)), rng.random((120, ndim)), rng.random(80) / 4
    near = KDTree(b).query_ball_point(a, radius)
    expected = [(i, j) for i, others in enumerate(near) for j in others]
    assert sorted(zip(*pairs_within(a, radius, b), strict=True)) == sorted(expected)


def test_thinning_keeps_each_point_that_no_higher_kept_one_is_close_to():
    rng, kept = np.random.default_rng(0), []
    points, heights = rng.random((200, 2)), rng.random(200)
    for k in np.argsort(-heights):
        kept += [k] * all(np.linalg.norm(points[kept] - points[k], axis=1) >= 0.1)
    assert np.flatnonzero(thin(points, heights, 0.1)).tolist() == sorted(kept)


@pytest.mark.parametrize("shape", [(300,), (30, 41), (17, 18, 20)])
@pytest.mark.parametrize(("dtype", "error"), [(np.float32, 1e-3), (np.float64, 1e-12)])
@pytest.mark.parametrize("spectrum", [WHITE, RED], ids=["white", "red"])
def test_the_filter_is_a_correlation(shape, dtype, error, spectrum):
    shapes = replace(shapes_of(shape, "pulse"), reach=np.full(len(shape), 4))
    matched = Filter.design(Query(shapes, 1, 1, 0.05, shape), 0, 1.0, spectrum)
    values = np.random.default_rng(0).normal(size=shape)
    inside = tuple(slice(n // 2, -(n // 2)) for n in matched.kernel.shape)
    expected = ndimage.correlate(values, matched.kernel)[inside]
    assert expected.size
    assert_allclose(
        correlate(values, matched.kernel, dtype)[inside], expected, atol=error
    )


@pytest.mark.parametrize("shape", [(301,), (51, 61)])
@pytest.mark.parametrize("spectrum", [WHITE, RED], ids=["white", "red"])
def test_the_filter_gives_a_peaks_amplitude_and_is_blind_to_a_slope(shape, spectrum):
    matched = Filter.design(
        Query(shapes_of(shape), 1, 1, 0.05, shape), 0, 1.0, spectrum
    )
    ramp, peak = (
        np.indices(shape).sum(axis=0),
        templates.gaussian(shape, SIGMA[len(shape)]),
    )
    assert_allclose(correlate(5.0 + ramp, matched.kernel, np.float64), 0, atol=1e-9)
    response = correlate(7 * peak + ramp, matched.kernel, np.float64)
    assert response.max() == pytest.approx(7)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("square", [False, True])
def test_a_smoothed_value_is_a_weighted_mean_under_a_gaussian(shape, square):
    rng, axes = np.random.default_rng(0), [*map(np.arange, shape)]
    values, weights = rng.normal(size=shape), rng.uniform(0, 2, shape)
    points, blur = (
        rng.uniform(0, shape, (5, len(shape))) - 0.5,
        np.array(SIGMA[len(shape)]),
    )
    means = smooth_at(
        as_volume(values), as_volume(weights), points[None], blur[None], square
    )
    for point, mean in zip(points, means[0], strict=True):
        offsets = np.moveaxis(np.indices(shape), 0, -1) - point
        is_near = (abs(offsets) <= 3 * blur).all(axis=-1)
        bell = weights * is_near * reference.peak(axes, point, blur)
        expected = np.average(values**2 if square else values, weights=bell)
        assert mean == pytest.approx(expected)


@pytest.mark.parametrize("n", [0, 1, 7, 8, 9, 30])
def test_short_rows_touch_only_their_first_entries(n):
    @numba.njit
    def compiled(a, b, n):
        short_rows.add_multiple(a, 3.0, b, n)
        return short_rows.dot(a, b, n)

    a, b = np.random.default_rng(0).normal(size=(2, 40))
    b[n:] = np.nan
    expected = np.r_[a[:n] + 3 * b[:n], a[n:]]
    assert compiled(a, b, n) == pytest.approx(expected[:n] @ b[:n])
    assert_allclose(a, expected)
