"""Depth maps and confidence maps."""

from pathlib import Path

import numpy as np
from PIL import Image

from equiview.arrays import Floats
from equiview.errors import InputError, reading

DEPTH_SUFFIXES = frozenset({".npy", ".png", ".tif", ".tiff"})


def read_depth(path: Path) -> Floats:
    """Depth (height, width) as float32, 0 where unknown. Floats are taken as they are, and integers as thousandths."""
    with reading(path):
        if path.suffix.lower() == ".npy":
            values = np.load(path, allow_pickle=False).squeeze()
        else:
            with Image.open(path, formats=("PNG", "TIFF")) as image:
                values = np.asarray(image)
    if values.ndim != 2 or values.dtype.kind not in "uif" or values.itemsize == 1:
        raise InputError(
            f"{path} is no depth map: it holds {values.dtype} {values.shape}, "
            "but depth is one channel of floats, or of 16-bit millimetres"
        )
    depth = values.astype(np.float32) / (1 if values.dtype.kind == "f" else 1000)
    depth[~(np.isfinite(depth) & (depth > 0))] = 0
    return depth


def write_depth(path: Path, depth: Floats) -> None:
    """Write a float32 TIFF, without loss."""
    import cv2

    options = [cv2.IMWRITE_TIFF_COMPRESSION, cv2.IMWRITE_TIFF_COMPRESSION_ADOBE_DEFLATE]
    options += [cv2.IMWRITE_TIFF_PREDICTOR, cv2.IMWRITE_TIFF_PREDICTOR_FLOATINGPOINT]
    path.write_bytes(cv2.imencode(".tiff", np.asarray(depth, np.float32), options)[1].data)


def read_confidence(path: Path) -> Floats:
    with reading(path), Image.open(path, formats=("PNG",)) as image:
        return np.asarray(image.convert("L"), np.float32) / 255


def write_confidence(path: Path, confidence: Floats) -> None:
    """Write values in [0, 1] as an 8-bit PNG."""
    Image.fromarray(np.rint(255 * confidence.clip(0, 1)).astype(np.uint8)).save(path, compress_level=1)
