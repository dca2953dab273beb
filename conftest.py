import os
import sys

import pytest

# Without this, scikit-learn skips one of its estimator checks.
os.environ["SCIPY_ARRAY_API"] = "1"
os.environ["MPLBACKEND"] = "agg"
# Each core has a worker, so further threads would only wait for each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")

EXTRAS = {
    "PIL",
    "astropy",
    "charset_normalizer",
    "dask",
    "matplotlib",
    "openpyxl",
    "pandas",
    "skops",
    "tifffile",
    "trackpy",
}


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    """Tests and examples write their files here, and leave no figure open."""
    monkeypatch.chdir(tmp_path)
    yield
    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """A test or an example that needs a missing extra is skipped, except in CI."""
    try:
        return (yield)
    except Exception as error:
        cause = getattr(error, "failures", [error])[0]  # of a doctest
        cause = getattr(cause, "exc_info", (None, cause))[1]
        if isinstance(cause, ModuleNotFoundError) and cause.name in EXTRAS:
            pytest.skip(f"needs {cause.name}")
        raise


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _without_skips((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _without_skips((yield))


def _without_skips(report):
    """CI installs every extra, so there a missing one is a failure."""
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[-1]
        if "needs " in reason or "could not import" in reason:
            report.outcome, report.longrepr = "failed", reason
    return report
