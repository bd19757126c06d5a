"""Where things lie in a result folder."""

from pathlib import PurePosixPath

MODEL = "sparse/0"
TRANSFORMS = "transforms.json"
CLOUD = "points.ply"
PREVIEW = "preview.png"


def image(name: str) -> str:
    return f"images/{name}"


def mask(name: str) -> str:
    return f"masks/{name}.png"  # As COLMAP names them.


def depth(name: str) -> str:
    return f"depth/{PurePosixPath(name).with_suffix('.tiff')}"


def confidence(name: str) -> str:
    return f"depth/{PurePosixPath(name).with_suffix('.confidence.png')}"
