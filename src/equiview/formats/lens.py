"""The checks that a lens from any file must pass."""

import math

from equiview.geometry import Camera

_HIGHER_TERMS = ("k3", "k4", "k5", "k6")


def checked_camera(width: float, height: float, terms: dict[str, float]) -> Camera:
    """A camera from terms named like its fields. Raises `ValueError` with the cause."""
    if (
        not all(map(math.isfinite, [width, height, *terms.values()]))
        or min(width, height, terms["fx"], terms["fy"]) < 1
    ):
        raise ValueError("a camera's size and focal lengths must be positive numbers of pixels, and all terms finite")
    if not (0 < terms["cx"] < width and 0 < terms["cy"] < height):
        raise ValueError(f"the principal point ({terms['cx']:g}, {terms['cy']:g}) lies outside the image")
    if any(terms.get(name) for name in _HIGHER_TERMS):
        raise ValueError("distortion beyond k1, k2, p1 and p2 is not supported; undistort the photos first")
    return Camera(round(width), round(height), **{k: float(v) for k, v in terms.items() if k not in _HIGHER_TERMS})
