"""Inputs on which running sums, FFTs and naive formulas go wrong."""

import numpy as np
import pytest
import scipy.sparse

from skshape import kl_divergence, log_bayes_factor, log_evidence_flat, scan
from skshape.templates import gaussian, moffat, step

import reference
from helpers import K, S, Z, assert_scores, needs_jit

FORMS = {
    "offset": lambda z: z + 1e8,
    "float32 offset": lambda z: np.float32(z + 3000),
    "tiny": lambda z: z * 1e-17,
    "huge": lambda z: z * 1e30,
    "squares underflow": lambda z: z * 1e-300,
    "squares overflow": lambda z: z * 1e300,
    "float32 tiny": lambda z: np.float32(z * 1e-30),
    "float32 huge": lambda z: np.float32(z * 1e30),
    "uint8": lambda z: np.uint8(z * 80),
    "uint16": lambda z: np.uint16(z * 20_000),
    "int64": lambda z: np.int64(z),
    "int64 near 2^53": lambda z: np.int64(z) + (2**53 - 4),
    "float16": lambda z: np.float16(z),
    "list": lambda z: z.tolist(),
    "objects": lambda z: z.astype(object),
    "Series": lambda z: pytest.importorskip("pandas").Series(z),
    "nullable Series": lambda z: pytest.importorskip("pandas").Series(z, dtype="Int64"),
    "big-endian": lambda z: z.astype(">f8"),
    "strided": lambda z: np.repeat(z, 3)[::3],
    "read-only": lambda z: np.broadcast_to(z, z.shape),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_units_and_storage_do_not_change_the_scores(form):
    data = form(Z)
    before = np.array(data)
    assert_scores(scan(data, K), S)
    assert_scores(scan(Z, form(K)), S)
    assert_scores(log_bayes_factor(form(Z[:5]), K), S[2])
    expected = reference.kl_divergence(Z[:5], K)
    assert kl_divergence(form(Z[:5]), K) == pytest.approx(expected, abs=1e-5)
    np.testing.assert_array_equal(np.array(data), before)

    long, template = np.tile(Z, 40), gaussian(15, 2)
    assert_scores(scan(form(long), template), reference.scan(long, template))


def test_fortran_order_and_memory_maps_give_the_same_scores(tmp_path):
    np.save(tmp_path / "z.npy", np.asfortranarray([Z, Z]))
    assert_scores(scan(np.load(tmp_path / "z.npy", mmap_mode="r"), K), [S, S])


@pytest.mark.parametrize("width", [31, 400])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("fault", [1e9, -3e38, np.nan, np.inf])
def test_a_fault_changes_only_the_windows_that_hold_it(fault, dtype, width):
    data = np.random.default_rng(0).normal(size=6000).astype(dtype)
    template = gaussian(width, width / 8)
    clean = scan(data, template)
    data[3000] = fault
    scores, apart = scan(data, template), abs(np.arange(6000) - 3000) > width // 2
    assert_scores(scores[apart], clean[apart])
    near = np.arange(3000 - width // 2, 3000 + width // 2, 9)
    assert_scores(scores[near], reference.scan(data, template, near[:, None]))


@pytest.mark.parametrize("template", [gaussian((7, 7), 1), moffat((17, 17), 2)])
def test_regions_of_very_different_level_and_scale_share_an_image(template):
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(4, 30, 40))
    data = np.vstack([noise[0], noise[1] + 1e10, noise[2] * 1e-200, noise[3] * 1e200])
    scores = scan(data, template).reshape(noise.shape)
    noise[1] = noise[1] + 1e10 - 1e10
    assert_scores(scores[:, 8:-8], scan(noise, template)[:, 8:-8])


@needs_jit
@pytest.mark.parametrize("missing", [0, 0.01, 0.2])
@pytest.mark.parametrize(
    ("shape", "template"),
    [
        ((30_000,), gaussian(31, 5)),
        ((30_000,), step(251, 1)),
        ((30_000,), moffat(700, 50)),
        ((150, 200), gaussian((23, 21), 3)),
        ((150, 200), moffat((19, 19), 3)),
        ((20, 30, 70), gaussian((5, 17, 3), 1.4)),
    ],
)
def test_float32_keeps_its_tolerance_where_a_region_drifts_off(
    shape, template, missing
):
    rng = np.random.default_rng(0)
    ramp = np.linspace(0, 1, shape[-1])
    for level in 3 * ramp, 1e4 ** (10 * ramp - 9):
        data = np.float32(rng.normal(size=shape) + level)
        data[rng.random(shape) < missing] = np.nan
        exact = scan(data.astype(float), template)
        assert_scores(scan(data, template), exact, 2e-4)
    positions = rng.integers(0, shape, (30, len(shape)))
    assert_scores(exact[tuple(positions.T)], reference.scan(data, template, positions))


@needs_jit
@pytest.mark.parametrize("width", [*range(15, 33), 97, 121, 127, 1009])
def test_boxes_of_every_width_add_up(width):
    data = np.random.default_rng(width).normal(size=(width + 70, 73))
    for axes, template in (
        (data, gaussian((width, 2), 3)),
        (data.T, gaussian((2, width), 3)),
    ):
        positions = np.transpose(
            [np.linspace(0, n - 1, 9, dtype=int) for n in axes.shape]
        )
        assert_scores(
            scan(axes, template)[tuple(positions.T)],
            reference.scan(axes, template, positions),
        )


def test_masked_samples_count_as_nan():
    data = np.ma.masked_equal(np.where(Z == 2, 1e6, Z), 1e6)
    holed = data.filled(np.nan)
    assert_scores(scan(data, K), reference.scan(holed, K))
    assert_scores(scan([data, data], K)[1], reference.scan(holed, K))
    assert kl_divergence(data[3:], K) == pytest.approx(
        reference.kl_divergence(holed[3:], K)
    )
    assert_scores(log_evidence_flat(data), reference.log_evidence_flat(holed))


@pytest.mark.parametrize("width", [5, 150, 1001])
def test_a_perfect_match_is_finite_and_beats_every_imperfect_one(width):
    template = gaussian(width, width / 8)
    noise = np.random.default_rng(0).normal(size=width)
    windows = [
        3.7 * template - 11 + level * noise for level in (1e-1, 1e-3, 1e-6, 1e-8, 0)
    ]
    scores = log_bayes_factor(windows, template)
    assert np.isfinite(scores).all() and (np.diff(scores) > 0).all()
    assert_scores(scores, [reference.log_bayes_factor(w, template) for w in windows])
    assert_scores(scan(np.ravel(windows), template)[width // 2 :: width], scores)


def test_scores_rise_with_r_all_the_way_from_minus_one():
    x = gaussian(150, 12) - gaussian(150, 12).mean()
    odd = np.r_[0, np.arange(-74, 75)] * 1.0
    x, odd = x / np.linalg.norm(x), odd / np.linalg.norm(odd)
    rs = [-1, -0.9, -0.7, -0.2, 0, 0.3, 0.9]
    scores = log_bayes_factor([r * x + np.sqrt(1 - r * r) * odd for r in rs], x)
    assert (np.diff(scores) > 0).all()
    assert_scores(scores, [reference.log_bayes_of_r(r, 148) for r in rs])


@pytest.mark.parametrize("amplitude_range", [None, 1e-20, 1e20])
@pytest.mark.parametrize("width", [3, 31, 400])
def test_a_saturated_stretch_scores_as_r_zero_and_never_above_zero(
    width, amplitude_range
):
    data = np.random.default_rng(0).normal(size=9000)
    data[2000:4000] = 65535.1
    scores = scan(data, gaussian(width, 2), amplitude_range=amplitude_range)
    assert_scores(
        scores[2200:3800], np.full(1600, min(0, reference.log_bayes_of_r(0, width - 2)))
    )


@pytest.mark.parametrize("dtype", ["f4", "f8", "i8"])
def test_an_exact_ramp_is_flat_to_a_sloping_background(dtype):
    ramp = (
        np.linspace(-300, 2697, 1000).round()
        if dtype == "i8"
        else np.linspace(-3, 70, 1000)
    )
    scores = scan(ramp.astype(dtype), gaussian(21, 3), background=1, amplitude_range=1)
    assert_scores(scores[10:-10], np.full(980, reference.log_bayes_of_r(0, 18)))


@pytest.mark.parametrize("width", [8, 9])
def test_a_peak_in_the_last_window_is_found_at_the_templates_centre(width):
    data = np.random.default_rng(0).normal(0, 0.01, 100)
    data[-width:] += gaussian(width, 1)
    assert np.argmax(scan(data, gaussian(width, 1))) == 100 - width + width // 2


def test_mirrored_data_and_template_give_the_mirrored_map():
    rng = np.random.default_rng(0)
    data, template = rng.normal(size=(30, 40)), rng.random((5, 7))
    assert_scores(scan(np.flip(data), np.flip(template)), np.flip(scan(data, template)))


def test_threads_tiles_and_other_rows_do_not_change_the_scores(small_tiles):
    rows = np.random.default_rng(0).normal(size=(2, 3, 1500))
    rows[0, 1] *= 1e12
    template = gaussian(21, 3)
    alone = [[scan(row, template) for row in pair] for pair in rows]
    assert_scores(scan(rows, template), alone)
    np.testing.assert_array_equal(scan(rows, template, n_jobs=2), scan(rows, template))


@pytest.mark.parametrize("function", [scan, log_bayes_factor, kl_divergence])
@pytest.mark.parametrize(
    "template", [np.ones(8), [], np.where(Z, Z, np.nan), np.arange(9), "gaussian"]
)
def test_a_bad_template_is_named(function, template):
    with pytest.raises(ValueError, match="template"):
        function(Z, template)


@pytest.mark.parametrize(
    ("option", "value"),
    [("sign", "up"), ("background", 3), ("background", 1), ("amplitude_range", 0)],
)
def test_a_bad_option_is_named(option, value):
    with pytest.raises(ValueError, match=option):
        scan(Z, np.arange(5), **{option: value})


@pytest.mark.parametrize("function", [scan, log_bayes_factor, kl_divergence])
@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (K + 1j, "Complex"),
        (list("abcde"), "strings"),
        (scipy.sparse.csr_array([K]), "sparse"),
        ([K, Z], "ragged"),
    ],
)
def test_data_that_is_not_real_numbers_is_refused(function, data, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        function(data, K)


@pytest.mark.parametrize(("windows", "ndim"), [(Z, 2), (np.empty((3, 0)), 1)])
def test_flat_evidence_needs_windows(windows, ndim):
    with pytest.raises(ValueError, match=r"ndim|empty"):
        log_evidence_flat(windows, ndim=ndim)


def test_an_empty_batch_gives_an_empty_result():
    none, template = np.empty((0, 5, 5)), gaussian((5, 5), 1)
    assert kl_divergence(none, template).shape == (0,)
    assert log_bayes_factor(none, template).shape == (0,)
    assert log_evidence_flat(none, ndim=2).shape == (0,)
    assert scan(none, template).shape == (0, 5, 5)
