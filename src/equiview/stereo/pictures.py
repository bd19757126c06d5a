"""A view as stereo holds it: shrunk to the working size, and shrunk further on request."""

from dataclasses import dataclass

import cv2
import numpy as np

from equiview.arrays import Bools, Floats, Pixels
from equiview.scene import View
from equiview.stereo.frames import Frame
from equiview.stereo.surface import invert


@dataclass(frozen=True, eq=False)
class Picture:
    frame: Frame
    image: Pixels
    mask: Bools | None
    view: View

    @classmethod
    def of(cls, view: View, pixels: int) -> "Picture":
        frame = Frame(view.camera, view.world_from_camera).shrunk(pixels)
        return cls(frame, view.image_at(*frame.size), view.mask_at(*frame.size), view)

    def colors(self, frame: Frame) -> Pixels:
        return np.asarray(cv2.resize(self.image, frame.size, interpolation=cv2.INTER_AREA), np.uint8)

    def gray(self, frame: Frame) -> Floats:
        """Brightness from 0 to 255, not rounded: the texture of a plain wall is fainter than one level."""
        gray = cv2.cvtColor(self.image.astype(np.float32), cv2.COLOR_RGB2GRAY)
        return np.asarray(cv2.resize(gray, frame.size, interpolation=cv2.INTER_AREA), np.float32)

    def usable(self, frame: Frame) -> Bools:
        return np.ones(frame.size[::-1], bool) if self.mask is None else frame.sampled(self.mask)

    def given(self, frame: Frame) -> Floats | None:
        """The inverse of the depth that the view came with, 0 where unknown. It is never blended across an edge."""
        depth = self.view.depth
        if depth is None:
            return None
        nearness = invert(depth)
        nearest = frame.sampled(nearness)
        blended = cv2.resize(nearness, frame.size, interpolation=cv2.INTER_LINEAR)
        return np.where(np.abs(blended - nearest) < 0.01 * nearest, blended, nearest)
