"""
Spots in a cell
===============

No single threshold finds spots both in a bright cell and beside it. ``detect``
estimates the background, and does not list the cell's rim. The cell is a real one, from
scikit-image's data; the spots are added, so that the answer is known.
"""

import matplotlib.pyplot as plt
import skimage.data

from skshape import detect
from skshape.datasets import make_image
from skshape.metrics import precision_recall_f1

cell = skimage.data.cell()[260:490, 310:540]
spots, truth, _ = make_image(cell.shape, 40, amplitude=(8, 14), random_state=0)
image = cell + 4 * spots

table = detect(image, sigma=1.5)
precision, recall, _ = precision_recall_f1(truth, table, tolerance=2)
print(f"{len(table)} spots; precision {precision:.2f}, recall {recall:.2f}")

_, ax = plt.subplots(figsize=(6, 6), layout="constrained")
ax.imshow(image, cmap="gray")
ax.scatter(table["position_1"], table["position_0"], 120, "none", edgecolors="red")
plt.show()
