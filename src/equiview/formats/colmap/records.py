"""The records that both encodings of a model hold."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from equiview.formats.lens import checked_camera
from equiview.geometry import Camera

# Each lens model's number and parameters.
LENS_MODELS = {
    "SIMPLE_PINHOLE": (0, ("f", "cx", "cy")),
    "PINHOLE": (1, ("fx", "fy", "cx", "cy")),
    "SIMPLE_RADIAL": (2, ("f", "cx", "cy", "k1")),
    "RADIAL": (3, ("f", "cx", "cy", "k1", "k2")),
    "OPENCV": (4, ("fx", "fy", "cx", "cy", "k1", "k2", "p1", "p2")),
    "FULL_OPENCV": (6, ("fx", "fy", "cx", "cy", "k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6")),
}
OBSERVATION = np.dtype([("xy", "<f8", 2), ("point", "<i8")])
POINT = np.dtype([("id", "<i8"), ("xyz", "<f8", 3), ("rgb", "u1", 3), ("error", "<f8"), ("length", "<u8")])


class ImageRecord(NamedTuple):
    id: int
    pose: Sequence[float]  # World to camera: a quaternion w, x, y, z, then a translation.
    camera: int
    name: str
    observations: np.ndarray


def parameter_names(model: str | int) -> tuple[str, ...]:
    """The parameters of a lens model, given by name or by number."""
    for name, (number, parameters) in LENS_MODELS.items():
        if model in (name, number):
            return parameters
    raise ValueError(f"camera model {model} is not supported; use one of {', '.join(LENS_MODELS)}")


def make_camera(model: str | int, width: float, height: float, values: Sequence[float]) -> Camera:
    names = parameter_names(model)
    if len(values) != len(names):
        raise ValueError(f"a {model} camera has {len(names)} parameters ({' '.join(names)}), not {len(values)}")
    terms = dict(zip(names, values, strict=True))
    if "f" in terms:
        terms["fx"] = terms["fy"] = terms.pop("f")
    return checked_camera(width, height, terms)
