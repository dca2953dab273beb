"""The peer for stamps: a small convolutional network on all their pixels."""

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from torch import nn

torch.set_num_threads(1)

WIDTHS = (16, 32, 32, 48)
STEPS, BATCH = 800, 32
MIRRORS = [(), (2,), (3,), (2, 3)]  # the axes to flip; a verdict is the mean of these


def stretched(X):
    """Stamps of shape (n, channels, rows, columns), as asinh of their noise levels."""
    pixels = torch.as_tensor(X, dtype=torch.float32)
    sample = pixels[..., ::3, :]
    level = sample.flatten(2).median(2).values[..., None, None]
    noise = sample.diff().abs().flatten(2).median(2).values[..., None, None]
    return torch.asinh((pixels - level) / (2 * noise.clamp(min=1)))  # 8-bit pixels


def turned(images, rng):
    """The batch in one of its eight orientations."""
    images = images.transpose(2, 3) if rng.integers(2) else images
    return images.flip([axis for axis in (2, 3) if rng.integers(2)])


class ConvNet(ClassifierMixin, BaseEstimator):
    """Four convolutions, each followed by pooling, and a linear layer."""

    def fit(self, X, y):
        torch.manual_seed(0)
        rng, images = np.random.default_rng(0), stretched(X)
        labels = torch.as_tensor(0.05 + 0.9 * y, dtype=torch.float32)  # some are wrong
        self.classes_, self.network_ = np.arange(2), self._network(X.shape[1:])
        optimizer = torch.optim.AdamW(
            self.network_.parameters(), 4e-3, weight_decay=0.1
        )
        decay = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, STEPS)
        for rows in rng.integers(len(y), size=(STEPS, BATCH)):
            optimizer.zero_grad()
            logits = self._logits(turned(images[rows], rng))
            nn.BCEWithLogitsLoss()(logits, labels[rows]).backward()
            optimizer.step()
            decay.step()
        self.network_.eval()
        return self

    @torch.no_grad()
    def predict_proba(self, X):
        batches = (stretched(X[i : i + BATCH]) for i in range(0, len(X), BATCH))
        logits = [
            sum(self._logits(batch.flip(axes)) for axes in MIRRORS) / len(MIRRORS)
            for batch in batches
        ]
        real = torch.cat(logits).sigmoid().numpy()
        return np.column_stack([1 - real, real])

    def _network(self, shape):
        layers, (before, rows, columns) = nn.Sequential(), shape
        for width in WIDTHS:
            layers.append(nn.Conv2d(before, width, 3, padding="same", bias=False))
            layers.extend([nn.MaxPool2d(2), nn.BatchNorm2d(width), nn.ReLU()])
            before, rows, columns = width, rows // 2, columns // 2
        layers.extend([nn.Flatten(), nn.Dropout(0.5)])
        layers.append(nn.Linear(before * rows * columns, 1))
        return layers.to(memory_format=torch.channels_last)

    def _logits(self, images):
        return self.network_(images.contiguous(memory_format=torch.channels_last))[:, 0]
