"""Embedded colour profiles, such as phones' Display P3 and cameras' Adobe RGB. Results carry none, so they are sRGB."""

import io
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms

_PROBE = np.random.default_rng(0).integers(256, size=(32, 32, 3), dtype=np.uint8)
_SAME = 2  # Levels by which the many profiles that are called sRGB differ from each other.


@lru_cache(maxsize=16)
def to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """From pixels of `mode` to RGB. None if it would change nothing, or the profile is damaged or for another mode."""
    try:
        transform = ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None
    probe = Image.fromarray(_PROBE).convert(mode)
    return transform if np.abs(np.asarray(transform.apply(probe), int) - probe.convert("RGB")).max() > _SAME else None
