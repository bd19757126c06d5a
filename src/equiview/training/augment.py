"""Random changes to a view: a crop that the truth follows, and colour, compression and blur that it does not."""

import io
import math

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageEnhance

from equiview.arrays import Floats, Pixels
from equiview.errors import InputError
from equiview.geometry import Camera

_FILTERS = (Image.Resampling.LANCZOS, Image.Resampling.BICUBIC, Image.Resampling.BILINEAR)


class Crop:
    """An ideal camera of a given size that sees most of what `lens` sees about its principal point."""

    def __init__(self, rng: Generator, lens: Camera, width: int, height: int) -> None:
        if max(abs(lens.cx / lens.width - 0.5), abs(lens.cy / lens.height - 0.5)) > 0.3:
            raise InputError("the principal point lies within a fifth of a border")
        across, down = min(lens.cx, lens.width - lens.cx), min(lens.cy, lens.height - lens.cy)
        edges = lens.rays(np.array([[lens.cx + across, lens.cy], [lens.cx, lens.cy + down]])).diagonal()
        covering = np.max((np.array([width, height]) + rng.integers(16)) / (2 * edges))
        self.camera = Camera.centred(width, height, float(covering / (0.9 + 0.1 * rng.beta(0.5, 0.5))))
        self.side = math.ceil(max(lens.width, lens.height) * self.camera.fx / lens.fx)  # That the source needs.
        sources = lens.project(self.camera.rays(self.camera.pixel_centres()))
        self._sources = sources / (lens.width, lens.height)

    def image(self, pixels: Pixels) -> Pixels:
        """From the lens's picture, whose longer side should be no more than `side`, or else fine detail aliases."""
        return self._sample(pixels, cv2.INTER_CUBIC)

    def values(self, values: Floats) -> Floats:
        """A map of any size over the lens's field of view, such as depth, without mixing neighbours."""
        return self._sample(values.astype(np.float32), cv2.INTER_NEAREST)

    def _sample(self, values: np.ndarray, interpolation: int) -> np.ndarray:
        sources = (self._sources * values.shape[1::-1] - 0.5).astype(np.float32)
        return cv2.remap(values, sources[..., 0], sources[..., 1], interpolation, borderMode=cv2.BORDER_REPLICATE)


def degrade(rng: Generator, pixels: Pixels, strength: float) -> Pixels:
    """The picture as another camera might have taken it. `strength` 1 is the paper's, and 0 changes nothing."""
    if not strength:
        return pixels
    brightness, contrast, saturation, gamma = 1 + strength * rng.uniform(-0.3, 0.3, 4)
    image = ImageEnhance.Brightness(Image.fromarray(pixels)).enhance(brightness)
    image = ImageEnhance.Color(ImageEnhance.Contrast(image).enhance(contrast)).enhance(saturation)
    hsv = cv2.cvtColor(np.asarray(image, np.float32) / 255, cv2.COLOR_RGB2HSV)
    hsv[..., 0] = (hsv[..., 0] + 360 * strength * rng.uniform(-0.1, 0.1)) % 360
    image = Image.fromarray(np.rint(255 * cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB).clip(0, 1) ** gamma).astype(np.uint8))
    if rng.uniform() < strength / 2:
        image.save(file := io.BytesIO(), "JPEG", quality=int(rng.integers(20, 100)))
        image = Image.open(file)
    if rng.uniform() < strength / 2:
        shrink = rng.uniform(1 - 0.75 * strength, 1)
        small = image.resize((round(shrink * image.width), round(shrink * image.height)), _FILTERS[0])
        image = small.resize(image.size, _FILTERS[rng.integers(len(_FILTERS))])
    return np.asarray(image)
