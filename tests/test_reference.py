"""The plain formulas against mpmath, and the compiled ones against both."""

import mpmath
import numpy as np
import pytest

from skshape._kernels.bayes_factor import log_bayes, look_up, tabulate

import reference
from helpers import assert_scores

DOFS = [1, 2, 3, 7, 29, 148, 439, 4998]
RS = [-0.999999, -0.9, -0.7, -0.3, -0.05, -1e-4, 0, 1e-3, 0.02, 0.1, 0.4, 0.8, 0.999999]


def integrated(r, dof):
    """ln BF by integrating the amplitude out numerically."""
    r, width = mpmath.mpf(r), mpmath.sqrt((1 - mpmath.mpf(r) ** 2) / dof)
    peak = max(r, 0)
    top = 1 - 2 * r * peak + peak**2
    width = width if r > 0 else 1 / (mpmath.sqrt(dof) + dof * abs(r))
    cuts = sorted(
        {max(peak + k * width, 0) for k in (-1e7, -1e3, -30, -3, 0, 3, 30, 1e3)}
    )
    power = -mpmath.mpf(dof + 1) / 2
    area = mpmath.quad(
        lambda a: ((1 - 2 * r * a + a * a) / top) ** power, [*cuts, mpmath.inf]
    )
    return float(mpmath.log(area) + power * mpmath.log(top))


@pytest.mark.parametrize("dof", DOFS)
def test_reference_bayes_factor_is_the_integral_over_amplitude(dof):
    with mpmath.workdps(25):
        expected = [integrated(r, dof) for r in RS]
    assert_scores([reference.log_bayes_of_r(r, dof) for r in RS], expected, 1e-9)


def test_reference_divergence_matches_high_precision():
    stamp, template = np.random.default_rng(0).random((2, 30))
    with mpmath.workdps(40):
        y = [mpmath.mpf(v) - stamp.min() for v in stamp]
        p = [mpmath.mpf(v) / mpmath.fsum(template) for v in template]
        q = [v / mpmath.fsum(y) + mpmath.mpf("1e-12") for v in y]
        exact = mpmath.fsum(a * mpmath.log(a / b) for a, b in zip(p, q, strict=True))
    assert reference.kl_divergence(stamp, template) == pytest.approx(
        float(exact), abs=1e-13
    )


@pytest.mark.parametrize("dof", [*DOFS, 10**5, 10**7])
@pytest.mark.parametrize(
    ("name", "sign"), [("positive", 1), ("negative", -1), ("both", 0)]
)
def test_polynomial_and_table_match_the_reference(dof, name, sign):
    t = np.geomspace(1e-7, 1e11, 150)
    t = np.r_[-t, 0, t]
    expected = [
        reference.log_bayes_of_r(v / np.hypot(1, v), dof, name, 1 / (1 + v * v))
        for v in t
    ]
    out, ones = np.empty_like(t), np.ones_like(t)
    log_bayes(t, ones, dof * ones, sign, out)
    assert_scores(out, expected, 1e-7)
    look_up(tabulate(dof + 1.0, 2, sign), dof + 1.0, t, ones, dof * ones, out)
    assert_scores(out, expected, 3e-7)
