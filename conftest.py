import os

# Without this, scikit-learn skips one of its estimator checks.
os.environ["SCIPY_ARRAY_API"] = "1"
os.environ["MPLBACKEND"] = "agg"
