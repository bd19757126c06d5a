"""High dynamic range video, as phones record it by default, as ordinary pictures. The curves are ITU-R BT.2100's.

FFmpeg's own mapping either clips all that is brighter than white or halves the brightness, and takes seconds to set up.
"""

from functools import cache

import cv2
import numpy as np

from equiview.arrays import Floats, Ints, Pixels

PQ, HLG = 16, 18  # The numbers that video files give these transfer functions.

_WHITE = 203.0  # cd/m²: white paper, by BT.2408.
_HLG_PEAK, _HLG_GAMMA = 1000.0, 1.2
_LUMINANCE = np.array([[0.2627, 0.6780, 0.0593]])
_BT709_FROM_BT2020 = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]])
_KNEE = 0.5  # Of white. Darker light is kept as it is, and brighter light approaches the top without reaching it.
_DISPLAY_GAMMA = 2.4


def tone_mapped(samples: Ints, transfer: int) -> Pixels:
    """8-bit RGB from 16-bit BT.2020 samples. The curve is fixed, so a surface has one colour in all frames."""
    light = _linear(transfer).take(samples)
    if transfer == HLG:  # It encodes the light in the scene, which a display shows with more contrast.
        light *= cv2.transform(light, _LUMINANCE)[..., None] ** (_HLG_GAMMA - 1) * (_HLG_PEAK / _WHITE)
    light = cv2.transform(light, _BT709_FROM_BT2020).clip(0)
    excess = (light - _KNEE).clip(0)
    light -= excess**2 / (excess + 1 - _KNEE)
    return np.rint(255 * light ** (1 / _DISPLAY_GAMMA)).astype(np.uint8)


@cache
def _linear(transfer: int) -> Floats:
    """The light for each sample: for HLG from 0 to 1, and for PQ in units of white."""
    signal = np.linspace(0, 1, 1 << 16)
    if transfer == HLG:
        light = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    else:
        root = signal ** (32 / 2523)
        light = 10_000 / _WHITE * ((root - 107 / 128).clip(0) / (2413 / 128 - 2392 / 128 * root)) ** (16384 / 2610)
    return light.astype(np.float32)
