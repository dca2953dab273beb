"""
Two scores in a grid search
===========================

Each transformer turns a small image into a few numbers that say how much it looks like
a Gaussian spot. They are scikit-learn's kind, so a grid search can tune their width.
These simulated sources have a sigma of 2 pixels.
"""

import matplotlib.pyplot as plt
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import StandardScaler

from skshape import BayesTemplateTransformer, KLDivergenceTransformer
from skshape.datasets import make_stamps

X, y = make_stamps(2000, sigma=2, snr=(4, 15), random_state=0)
shape = FeatureUnion(
    [("kl", KLDivergenceTransformer()), ("bayes", BayesTemplateTransformer())]
)
model = Pipeline(
    [("shape", shape), ("scale", StandardScaler()), ("classify", LogisticRegression())]
)
sigmas = [0.7, 1, 1.4, 2, 2.4]
grid = {"shape__bayes__sigma": sigmas, "shape__kl__sigma": [0.7, 1.4]}
search = GridSearchCV(model, grid, scoring="roc_auc").fit(X, y)
print(search.best_params_, f"AUC {search.best_score_:.3f}")

# %%
# The Bayes factor does best near the sources' true width.
scores = search.cv_results_["mean_test_score"].reshape(len(sigmas), 2)
_, ax = plt.subplots(figsize=(6, 3.5), layout="constrained")
ax.plot(sigmas, scores, marker="o", label=["KL sigma 0.7", "KL sigma 1.4"])
ax.set(xlabel="sigma of the Bayes factor", ylabel="cross-validated AUC")
ax.legend()
plt.show()
