"""The compiled steps of the search, each against its plain twin."""

from dataclasses import replace

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import fft, ndimage
from scipy.spatial import KDTree

from skshape import templates
from skshape._detection import forms, spread
from skshape._detection.binning import NO_WEIGHTS, bin_sums
from skshape._detection.drawing import draw
from skshape._detection.neighbors import thin
from skshape._detection.noise.correlation import correlate
from skshape._detection.noise.filters import Filters, Templates
from skshape._detection.noise.spectrum import Spectrum
from skshape._detection.pairs import pairs_within
from skshape._detection.peaks import joined, on_three_axes, peak_table
from skshape._detection.pursuit import least_squares, short_rows, window
from skshape._detection.pursuit.candidates import find_extremes
from skshape._detection.pursuit.fit import Fitter
from skshape._detection.pursuit.heights import BLUR, top_heights
from skshape._detection.query import Query
from skshape._detection.shapes import Shapes
from skshape._validation.template import check_templates

import reference
from helpers import as_samples, as_stack

SHAPES = [(41,), (15, 18), (7, 8, 9)]
SIGMA = {1: [3.0], 2: [1.5, 2.0], 3: [1.3, 1.4, 1.5]}
CASES = [(shape, (wings, 0)) for shape in SHAPES for wings in (0, 0.45, -2)]
CASES += [((41,), (0.3, 0.4)), ((41,), (0.1, -0.3))]  # wings and a tail
WHITE = Spectrum(-2.0, np.zeros((1, 4)))
RED = Spectrum(-2.0, np.log([[10.0, 6, 2.5, 1]]))


def shapes_of(shape, template="gaussian", width=None):
    sigma = np.array(SIGMA[len(shape)])
    return Shapes.make(check_templates(template, len(shape)), sigma, width, (1.0,))


def random_peak(shape, wings=0, tail=0):
    rng, ndim, peak = np.random.default_rng(0), len(shape), peak_table(1)
    peak["amplitude"], peak["wings"], peak["tail"] = 30, wings, tail
    center = np.divide(shape, 2) + rng.uniform(-1, 0, ndim)
    widths = SIGMA[ndim] * rng.uniform(0.85, 1.15, ndim)
    peak["position"], peak["widths"] = (
        on_three_axes(center, 0),
        on_three_axes(widths, 1),
    )
    return peak


def plain(peak, axes):
    (row,), ndim = peak, len(axes)
    center, widths = row["position"][-ndim:], row["widths"][-ndim:]
    return reference.peak(axes, center, widths, row["wings"], row["tail"]).ravel()


@numba.njit
def _evaluate(compiled, peak, points, rows):
    forms.evaluate(compiled, peak[0], points, points.shape[1], rows)


def evaluated(shapes, peak, axes):
    points = np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, len(axes))
    rows = np.zeros((forms.N_ROWS, len(points)))
    _evaluate(shapes.forms, peak, on_three_axes(points, 0).T.copy(), rows)
    return rows


def rows_of(peak, ndim):
    """Those of `evaluate` for this peak's parameters, but for the amplitude."""
    axes = np.arange(3 - ndim, 3)
    of_form = [forms.BY_WINGS, forms.BY_TAIL][: (1 + (ndim == 1)) * any(peak["wings"])]
    return [*(forms.BY_POSITION + axes), *(forms.BY_LOG_WIDTH + axes), *of_form]


def moved(peak, row, step):
    peak = peak.copy()
    if row == forms.VALUE:
        peak["amplitude"] += step
    elif row < forms.BY_LOG_WIDTH:
        peak["position"][0, row - forms.BY_POSITION] += step
    elif row < forms.BY_WINGS:
        peak["widths"][0, row - forms.BY_LOG_WIDTH] *= np.exp(step)
    else:
        peak["wings" if row == forms.BY_WINGS else "tail"] += step
    return peak


def slope(function, peak, row):
    return (function(moved(peak, row, 1e-5)) - function(moved(peak, row, -1e-5))) / 2e-5


@pytest.mark.parametrize(("shape", "form"), CASES)
def test_a_peak_and_its_derivatives_follow_the_formula_on_uneven_samples(shape, form):
    axes, peak = [np.arange(float(n)) for n in shape], random_peak(shape, *form)
    axes[-1] += np.random.default_rng(0).uniform(-0.5, 0.5, shape[-1])
    rows = evaluated(shapes_of(shape), peak, axes)
    assert_allclose(rows[forms.VALUE], plain(peak, axes), atol=1e-6)
    for row in rows_of(peak, len(shape)):
        assert_allclose(
            rows[row], slope(lambda p: plain(p, axes), peak, row), atol=1e-5
        )


def test_the_widest_wings_are_a_lorentzians():
    peak = random_peak((41,), wings=0.9999)
    peak["position"][0, -1], peak["widths"][0, -1] = 20, 3
    values = evaluated(shapes_of((41,)), peak, [np.arange(41.0)])[forms.VALUE]
    half_width = 3 * np.sqrt(2 * np.log(2))
    assert_allclose(values, templates.lorentzian(41, half_width), atol=1e-4)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_tabled_peak_follows_its_formula_and_has_its_own_slopes(shape):
    shapes, peak = shapes_of(shape, "ricker"), random_peak(shape)
    axes = [np.arange(float(n)) for n in shape]
    rows, bell = evaluated(shapes, peak, axes), plain(peak, axes)
    assert_allclose(rows[0], (1 + 2 * np.log(bell) / len(shape)) * bell, atol=1e-3)
    for row in rows_of(peak, len(shape)):
        expected = slope(lambda p: evaluated(shapes, p, axes)[0], peak, row)
        assert_allclose(rows[row], expected, atol=1e-6)


@pytest.mark.parametrize(
    ("shape", "form"), [*CASES, ((3000,), (0, 0)), ((3000,), (0.5, 0))]
)
def test_drawing_adds_the_peak_even_where_the_edge_cuts_it(shape, form):
    peak, samples = random_peak(shape, *form), as_samples(np.ones(shape))
    peak["position"][0, -1], peak["widths"][0, -1] = 0.3, shape[-1] / 12
    draw(samples.values, samples.locations, shapes_of(shape).forms, peak, -2.0)
    expected = 1 - 60 * plain(peak, [*map(np.arange, shape)])
    assert_allclose(samples.values.ravel(), expected, atol=0.1 if any(form) else 1e-4)


@pytest.mark.parametrize(
    ("shape", "group"),
    [
        *((shape, [(0, 0)]) for shape in SHAPES),
        ((45,), [(0.3, 0.3), (0.2, -0.2)]),
        ((15, 22), [(0, 0), (0, 0)]),
    ],
)
@pytest.mark.parametrize("spectrum", [WHITE, RED], ids=["white", "correlated"])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_the_fit_and_its_errors_are_those_of_dense_least_squares(
    shape, group, spectrum, is_weighted
):
    rng, ndim, size = np.random.default_rng(0), len(shape), np.prod(shape)
    axes, has_wings = [*map(np.arange, shape)], any(group[0])
    start = joined(*(random_peak(shape, *form) for form in group))
    spacing = 3.5 * SIGMA[ndim][-1]
    start["position"][:, -1] += spacing * (np.arange(len(group)) - (len(group) - 1) / 2)
    start["start_position"], start["start_widths"] = start["position"], start["widths"]
    start["is_position_free"] = start["is_width_free"] = True
    start["amplitude"], start["noise"], start["smooth_share"] = 19, 1, 1
    if has_wings:
        start["amplitude"], spectrum = 500, WHITE
    unknowns = [
        (k, row) for k in range(len(group)) for row in [0, *rows_of(start, ndim)]
    ]

    def model(steps):
        peaks = [start[k : k + 1] for k in range(len(start))]
        for (k, row), step in zip(unknowns, steps, strict=True):
            peaks[k] = moved(peaks[k], row, step)
        return sum(peak["amplitude"] * plain(peak, axes) for peak in peaks)

    weights = rng.uniform(0.3, 3, size) if is_weighted else np.ones(size)
    samples = as_samples(
        np.zeros(shape), weights.reshape(shape) if is_weighted else None
    )
    shapes = shapes_of(shape, width=tuple(2 * n + 1 for n in shape))
    query = Query(shapes, 1, 1, 0.05, np.array(samples.values.shape[1:], float))
    fitter = Fitter.make(query, samples, samples.values, 0 * samples.values, spectrum)
    fitter = replace(fitter, setting=fitter.setting._replace(may_have_wings=has_wings))

    # White noise by the weights, and cosines across the window by the spectrum.
    orders = np.indices(shape).reshape(ndim, -1).T
    frequency = np.linalg.norm(np.pi * orders / shape * SIGMA[ndim], axis=1)
    is_used = (frequency > 0) & (frequency < fitter.setting.limits[0])
    assert is_used.sum() <= window.MOST_COSINES
    excess = np.exp(spectrum.log_at(np.log2(frequency[is_used]))[0]) - 1
    impulses = np.eye(size)[is_used].reshape(-1, *shape)
    cosines = fft.idctn(impulses, axes=range(1, ndim + 1), norm="ortho").reshape(
        -1, size
    )
    covariance = np.diag(1 / weights) + cosines.T * excess @ cosines
    terms, none = np.array([np.ones(size), *orders.T]), np.zeros(len(unknowns))
    noise = 0.7 * np.linalg.cholesky(covariance) @ rng.normal(size=size)
    data = model(none) + 0.1 * terms.sum(axis=0) + noise
    priors = [np.inf, *on_three_axes(np.array(SIGMA[ndim]), 1)]
    priors += [least_squares.WIDTH_PRIOR] * 3 + [least_squares.FORM_PRIOR] * 2
    precision = np.array([priors[row] ** -2.0 for _, row in unknowns])
    steps, covariances, cost = reference.generalised_least_squares(
        data, model, none, terms, covariance, precision
    )

    samples.values[0] = data.reshape(samples.values.shape[1:])
    peaks = start.copy()
    peaks["amplitude"], peaks["needs_fit"] = 0.9 * start["amplitude"], True
    peaks["position"][:, -1] += 0.2
    fitter.take_off(peaks)
    fitter.fit_due(peaks, fitter.overlaps(peaks))
    for (k, row), step, variance in zip(
        unknowns, steps, covariances.diagonal(), strict=True
    ):
        (expected,), error = moved(start[k : k + 1], row, step), np.sqrt(variance)
        if row == forms.VALUE:
            found = (
                peaks["amplitude"][k] - expected["amplitude"],
                peaks["amplitude_error"][k],
            )
        elif row < forms.BY_LOG_WIDTH:
            found = (
                (peaks["position"][k] - expected["position"])[row - 1],
                peaks["error"][k, row - 1],
            )
        else:
            continue
        assert_allclose(np.divide(found, error), [0, 1], atol=0.15)
    assert_allclose(peaks["cost"], cost, atol=0.3)
    fitted = sum(p["amplitude"] * plain(p[None], axes) for p in peaks)
    assert_allclose(samples.values.ravel(), data - fitted, atol=2e-3)


@pytest.mark.parametrize("shape", [(500,), (30, 41), (9, 10, 11)])
@pytest.mark.parametrize("least", [0.0, 1.5])
def test_extremes_are_those_of_ndimage(shape, least):
    values = as_stack(np.random.default_rng(0).normal(size=shape))
    is_top = (values == ndimage.maximum_filter(values, 3)) & (values > least)
    is_low = (values == ndimage.minimum_filter(values, 3)) & (values < -least)
    found = find_extremes(values, values, np.array([least]))
    assert_array_equal(found, np.flatnonzero(is_top | is_low))


def test_a_plateau_is_one_extreme():
    values = as_stack(np.pad(np.ones((2, 3, 4)), 2))
    assert find_extremes(values, values, np.array([0.5])).tolist() == [values.argmax()]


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


@pytest.mark.parametrize("shape", [(300_000,), (500, 410), (17, 18, 20)])
def test_a_response_is_a_correlation_with_the_mirrored_data(shape):
    rng = np.random.default_rng(0)
    values, kernel = rng.normal(size=shape), rng.normal(size=(7, 5, 9)[-len(shape) :])
    response = correlate(as_stack(values), as_stack(kernel)[None]).reshape(shape)
    assert_allclose(response, ndimage.correlate(values, kernel), atol=1e-3)


@pytest.mark.parametrize("shape", [(301,), (51, 61)])
@pytest.mark.parametrize("spectrum", [WHITE, RED], ids=["white", "red"])
def test_the_filter_gives_a_peaks_amplitude_and_is_blind_to_a_slope(shape, spectrum):
    size = tuple(on_three_axes(np.array(shape), 1).tolist())
    filters = Filters.design(Templates.make(shapes_of(shape), 1, size), spectrum)
    ramp, middle = 5 + np.indices(shape).sum(axis=0), np.prod(shape) // 2
    peak = 7 * templates.gaussian(shape, SIGMA[len(shape)])
    responses = [filters.respond(as_stack(x)).flat[middle] for x in (ramp, peak + ramp)]
    assert_allclose(responses, [0, 7], atol=1e-3)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_height_is_a_weighted_mean_under_a_bell(shape):
    rng, peak, ndim = np.random.default_rng(0), random_peak(shape), len(shape)
    values, weights = rng.normal(size=shape), rng.uniform(0, 2, shape)
    offsets = np.moveaxis(np.indices(shape), 0, -1) - peak["position"][0, -ndim:]
    reach = 3 * np.maximum(BLUR * peak["widths"][0, -ndim:], 0.5)
    bell = ((1 - (offsets / reach) ** 2).clip(0) ** 3).prod(axis=-1)
    (height,) = top_heights(as_samples(values, weights), shapes_of(shape), peak)
    assert 30 * height == pytest.approx(
        np.average(values, weights=bell * weights), 1e-5
    )


@pytest.mark.parametrize("shape", [(901,), (30, 31), (9, 10, 11)])
def test_the_grain_is_the_clipped_spread_of_second_differences(shape):
    values = differences = np.random.default_rng(0).standard_t(5, shape)
    for axis in range(len(shape)):
        differences = np.diff(differences, 2, axis) / np.sqrt(6)
    sides, ones = on_three_axes(np.array(shape), 1), np.ones((1, 3), int)
    (found,) = spread.grains(
        as_stack(values),
        NO_WEIGHTS,
        np.zeros((1, 4), int),
        ones,
        sides,
        np.zeros(1),
        len(shape),
    )
    assert found[spread.COUNT] == differences.size
    assert found[spread.SPREAD] == pytest.approx(
        reference.clipped_spread(differences), 0.02
    )


def test_bins_hold_weighted_sums():
    values, weights = np.random.default_rng(0).random((2, 3, 4, 7, 8), np.float32)
    rows = np.array([0, 0, 0, 1, 1, 1, -1])
    sums = bin_sums(values, weights, (np.arange(4) // 2, rows, np.arange(8) // 4))
    expected = np.array([values * weights, weights])[..., :6, :]
    assert_allclose(sums, expected.reshape(2, 3, 2, 2, 2, 3, 2, 4).sum((3, 5, 7)), 1e-5)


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
