"""A simulated source in place of what a real stamp holds at its centre.

A classifier seizes on any trait that only the simulated stamps have, and then rejects
the real sources, which lack it. So each step leaves all else as the survey made it.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage, stats

from skshape._validation.template import Template

_CLEARED = (5.25, 6.75)  # sigmas, between which an artefact gives way to its stamp
_QUIET = 2  # a centre stays, up to this many times the power of the quietest patch
_SPIKE = 5  # and unless a pixel is beyond this many of that patch's noise levels
_WILD = 1e9  # typical deviations; beyond that a value stands for "missing"
_NORMAL_MAD = 0.6745
_SURVEYED = 200  # stamps, from which the main channel is found
_COUNT_SLOPE = 0.5  # the number of sources above a brightness falls as this power

# How sources differ from the template.
_SEEING = 0.25  # spread of ln(width)
_ELLIPTICITY = 0.1  # spread of the stretch along any axis
_CENTERING = 0.2  # spread of the position, in sigmas
_WINGS = 0.3  # the most light in a halo, relative to the core
_WING_WIDTH = 2.5  # of that halo, likewise
_SHOT_NOISE = 0.2  # the most variance that a noise level of light adds
_HOST_WIDTH = 3  # the most, relative to the source
_HOST_SNR = (3, 100)
_OVERSAMPLING = 3


@dataclass
class _Plane:
    """One channel of a stamp, less its median, and 0 where it is `missing`."""

    values: NDArray
    level: float
    missing: NDArray
    blank: NDArray  # missing, or in a constant area such as a mask leaves


class Injector:
    """Puts sources of about the template's shape into stamps of one shape."""

    def __init__(
        self,
        template: Template,
        shape: tuple[int, ...],
        sigma: tuple[float, ...],
        rng: np.random.RandomState,
    ) -> None:
        self._rng, self._sigma, size = rng, np.array(sigma), np.array(shape)
        self._fine = template.draw_scaled(
            tuple(_OVERSAMPLING * size | 1), sigma, _OVERSAMPLING
        )
        unit = template.draw_scaled(shape, sigma, 1)
        self._unit = unit / np.linalg.norm(unit)
        self._filter = fft.rfftn(fft.ifftshift(self._unit)).conj()

        radius = np.linalg.norm((np.indices(shape).T - size // 2) / sigma, axis=-1).T
        angle = np.interp(radius, _CLEARED, (0, np.pi / 2))
        self._inner, self._outer = np.cos(angle), np.sin(angle)  # keeps the variance
        self._is_far = radius >= _CLEARED[1]
        step = np.minimum(size // 2, 2 * _CLEARED[1] * self._sigma).astype(int)
        self._shifts = [*np.diag(step), *np.diag(-step), step]
        self._patches = [_roll(self._inner**2, -s) for s in [0 * step, *self._shifts]]

    def main_channel(self, stamps: NDArray) -> int:
        """That in which three in four of the candidates stand out most."""
        if not len(stamps) or stamps.shape[1] == 1:
            return 0
        found = [
            [
                np.vdot(p.values, self._unit) / self._noise(p)
                for p in map(_as_plane, stamp)
            ]
            for stamp in stamps[:: len(stamps) // _SURVEYED + 1]
        ]
        return int(np.quantile(found, 0.25, axis=0).argmax())

    def brightnesses(self, channels: NDArray, least: float, most: float) -> NDArray:
        """A signal-to-noise ratio for each stamp, which tends to rise with its clutter.

        They are evenly spread, since the share of faint ones will set a threshold.
        """
        n = len(channels)
        clutter = stats.rankdata([self._clutter(_as_plane(c)) for c in channels])
        shares = stats.rankdata(clutter + n * self._rng.rand(n)) / (n + 1)
        ends = least**-_COUNT_SLOPE, most**-_COUNT_SLOPE
        return np.interp(shares, (0, 1), ends) ** (-1 / _COUNT_SLOPE)

    def __call__(self, channels: NDArray, main: int, snr: float) -> list[NDArray]:
        """The channels, with a source that is `snr` strong in the `main` one."""
        rng, planes = self._rng, list(map(_as_plane, channels))
        shift = self._quiet_patch(planes[main])
        if shift is not None:
            for plane in planes if rng.rand() < 0.5 else [planes[main]]:
                self._replace_center(plane, shift)
        there = np.vdot(planes[main].values, self._unit)
        planes[main].values -= there * self._unit
        noise = list(map(self._noise, planes))

        source = self._draw(rng.lognormal(0, _SEEING), _CENTERING)
        host = np.zeros(1)
        if len(planes) > 1 and rng.rand() < 0.5:
            host = self._draw(rng.uniform(1, _HOST_WIDTH), rng.rand())
            host *= np.exp(rng.uniform(*np.log(_HOST_SNR)))
        gained = max(snr - there / noise[main], 0)
        for k, plane in enumerate(planes):
            share = rng.uniform(0.5, 1.5) * (rng.rand() < 2 / 3)
            light = snr * source if k == main else share * gained * source + host
            spread = np.sqrt(abs(light) * rng.uniform(0, _SHOT_NOISE))
            plane.values += noise[k] * rng.normal(light, spread)
        return [self._restore(*pair) for pair in zip(planes, channels, strict=True)]

    def _quiet_patch(self, plane: _Plane) -> NDArray | None:
        """The shift that brings the quietest patch to the centre, if one is needed.

        A centre that holds only noise and the template's shape is kept. A faint
        source then lies in just the noise that the survey's own candidates have.
        """
        rest = self._without_source(plane.values)
        rest /= abs(rest).max() or 1
        power = np.where(plane.blank, 2 * _QUIET * np.mean(rest**2), rest**2)
        own, *others = (np.vdot(power, patch) for patch in self._patches)
        noise = min(others) / np.sum(self._inner**2)
        has_spike = np.max(power * self._inner**2) > _SPIKE**2 * noise
        is_kept = own <= _QUIET * min(others) and not has_spike
        return None if is_kept else self._shifts[np.argmin(others)]

    def _replace_center(self, plane: _Plane, shift: NDArray) -> None:
        patch = _roll(plane.values, shift)
        plane.values = self._outer * plane.values + self._inner * patch

    def _without_source(self, values: NDArray) -> NDArray:
        return values - np.vdot(values, self._unit) * self._unit

    def _response(self, values: NDArray) -> NDArray:
        """The template's amplitude at each pixel."""
        return fft.irfftn(fft.rfftn(values) * self._filter, values.shape)

    def _noise(self, plane: _Plane) -> float:
        """The spread of that amplitude, which allows for correlated noise."""
        response = self._response(plane.values)[~plane.blank]
        return (
            float(np.median(abs(response))) / _NORMAL_MAD or 1 if len(response) else 1
        )

    def _clutter(self, plane: _Plane) -> float:
        """Structure of the template's size, against the noise from pixel to pixel."""
        steps = abs(np.diff(plane.values))[~plane.blank[..., 1:]]
        if not steps.any():
            return np.inf
        rest = self._without_source(plane.values) / np.median(steps[steps > 0])
        return float(self._response(rest).std())

    def _draw(self, scale: float, centering: float) -> NDArray:
        """The template, distorted and with wings, of amplitude 1 against its unit."""
        rng, sigma, shape = self._rng, self._sigma, np.array(self._unit.shape)
        stretch = np.eye(len(shape)) + rng.normal(0, _ELLIPTICITY, (len(shape),) * 2)
        stretch = (stretch + stretch.T) / 2 * np.outer(sigma, 1 / sigma)
        center = shape // 2 + rng.normal(0, centering * sigma)

        def at(width: float) -> NDArray:
            matrix = _OVERSAMPLING / width * stretch
            offset = np.array(self._fine.shape) // 2 - matrix @ center
            return ndimage.affine_transform(
                self._fine, matrix, offset, tuple(shape), order=1, mode="nearest"
            )

        wings = rng.uniform(0, _WINGS) / _WING_WIDTH ** len(shape)
        source = at(scale) + wings * at(scale * _WING_WIDTH)
        # The floor is for templates whose distorted copy may not resemble them.
        return source / max(np.vdot(source, self._unit), np.linalg.norm(source) / 2)

    def _restore(self, plane: _Plane, original: NDArray) -> NDArray:
        """The plane with the original's level, steps between values and blanks."""
        original = original.astype(float)
        kept = plane.missing | plane.blank & self._is_far
        change = np.where(kept, 0, plane.values + plane.level - original)
        steps = np.diff(np.unique(original[~plane.missing]))
        if len(steps) > 1 and steps.min() > abs(change).max() / 2**52:
            change = np.round(change / steps.min()) * steps.min()
        return original + change


def _as_plane(channel: NDArray) -> _Plane:
    channel = channel.astype(float)
    missing = ~np.isfinite(channel)
    level = 0.0 if missing.all() else float(np.median(channel[~missing]))
    values = np.where(missing, 0, channel - level)
    if values.any():
        missing |= abs(values) / _WILD > np.median(abs(values[values != 0]))
        values[missing] = 0
    return _Plane(values, level, missing, missing | _constant_areas(values))


def _constant_areas(values: NDArray) -> NDArray:
    if np.diff(values).all():
        return np.zeros(values.shape, bool)
    is_flat = ndimage.maximum_filter(values, 3) == ndimage.minimum_filter(values, 3)
    return ndimage.maximum_filter(is_flat, 3)


def _roll(values: NDArray, shift: NDArray) -> NDArray:
    return np.roll(values, shift, tuple(range(values.ndim)))
