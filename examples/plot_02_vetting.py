"""
Real sources or artefacts
=========================

The default classifier needs no tuning. Here it learns from simulated cut-outs, and
shows the ones that it gets wrong.
"""

import matplotlib.pyplot as plt
from sklearn.metrics import classification_report
from sklearn.model_selection import train_test_split

from skshape import make_stamp_classifier
from skshape.datasets import make_stamps
from skshape.plot import GalleryDisplay, ProbabilityDisplay

X, y = make_stamps(3000, snr=(3, 20), random_state=0)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
model = make_stamp_classifier(random_state=0).fit(X_train, y_train)
names = ["bogus", "real"]
print(classification_report(y_test, model.predict(X_test), target_names=names))

ProbabilityDisplay.from_estimator(model, X_test, y_test)

# %%
# These real sources were rejected. Most are too faint to see.
GalleryDisplay.from_estimator(model, X_test, y_test, select="false_negatives")
plt.show()
