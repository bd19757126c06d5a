"""The page: the files in `assets/` and a result's data in one HTML file."""

import base64
import hashlib
import html
import io
import json
import logging
import math
from functools import partial
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from equiview.errors import InputError
from equiview.geometry import Similarity, unit
from equiview.parallel import thread_map
from equiview.scene.upright import level_rotation
from equiview.viewer.exhibit import Exhibit, Shot
from equiview.viewer.packing import pack_cloud

logger = logging.getLogger(__name__)

_SCRIPTS = ["vectors", "shaders", "cloud", "renderer", "orbit", "gestures", "picking", "viewer"]  # They share a scope.
_MAX_PHOTO_PIXELS = 1_500_000
_JPEG_QUALITY = 75


class Budget(NamedTuple):
    """What one page may hold."""

    points: int
    pixels: int  # Of all its photos together.


TO_SEND = Budget(points=2_000_000, pixels=20_000_000)
TO_VIEW = Budget(points=10_000_000, pixels=80_000_000)


def write_page(path: Path, exhibit: Exhibit, title: str, budget: Budget) -> None:
    if not len(exhibit.points):
        raise InputError("the result has no points to show")
    if len(exhibit.points) > budget.points:
        logger.info(f"The page shows an even sample of {budget.points:,} of the {len(exhibit.points):,} points.")
    script, style = "\n".join(_asset(f"{name}.js") for name in _SCRIPTS), _asset("page.css")
    page = Template(_asset("page.html")).substitute(
        # The browser itself then refuses any other script, and any request.
        policy=f"default-src 'none'; img-src blob: data:; script-src {_digest(script)}; style-src {_digest(style)}",
        title=html.escape(title),
        style=style,
        script=script,
        data=json.dumps(_data(exhibit, budget), separators=(",", ":")).replace("<", r"\u003c"),
    )
    path.write_bytes(page.encode(errors="replace"))


def _data(exhibit: Exhibit, budget: Budget) -> dict[str, Any]:
    """Everything is moved to the page's frame: centred, upright and of unit size, so it tells no map coordinates."""
    centre, radius = exhibit.ball
    rotation = level_rotation(exhibit.up, exhibit.world_from_camera)
    page_from_world = Similarity(1 / radius, rotation, -rotation @ centre / radius)
    pixels = min(_MAX_PHOTO_PIXELS, budget.pixels // max(1, len(exhibit.shots)))
    label = "Shrinking the photos" if any(shot.image_at for shot in exhibit.shots) else None
    photos = thread_map(partial(_photo, pixels=pixels), exhibit.shots, label)
    views = [
        {
            "name": shot.name,
            "orthographic": shot.camera is None,
            "axes": (rotation @ shot.world_from_camera[:3, :3]).T.tolist(),
            "position": frustum[0],
            "corners": frustum[1:],
            "window": shot.window.tolist(),
            **photo,
        }
        for shot, frustum, photo in zip(
            exhibit.shots, page_from_world.points(exhibit.frusta()).round(7).tolist(), photos, strict=True
        )
    ]
    cloud = pack_cloud(exhibit, rotation, budget.points)
    return {"cloud": cloud, "total": len(exhibit.points), "interior": _is_interior(exhibit), "views": views}


def _photo(shot: Shot, pixels: int) -> dict[str, Any]:
    """The picture encoded anew from its pixels, so that no tag comes along."""
    if shot.camera is None or shot.image_at is None:
        return {}
    sides = shot.camera.width, shot.camera.height
    longer = min(max(sides), math.isqrt(pixels * max(sides) // min(sides)))
    width, height = (max(1, round(side * longer / max(sides))) for side in sides)
    jpeg = io.BytesIO()
    Image.fromarray(shot.image_at(width, height)).save(jpeg, "JPEG", quality=_JPEG_QUALITY, optimize=True)
    return {"photo": base64.b64encode(jpeg.getvalue()).decode(), "size": [width, height]}


def _is_interior(exhibit: Exhibit) -> bool:
    """Whether surfaces mostly face the middle, as in a room, whose near walls would hide it from outside."""
    if exhibit.normals is None:
        return False
    some = slice(None, None, len(exhibit.points) // 10_000 + 1)
    inward = unit(exhibit.ball[0] - exhibit.points[some])
    return bool(np.mean(np.sum(inward * exhibit.normals[some], axis=1)) > 0.35)


def _asset(name: str) -> str:
    return (files("equiview.viewer") / "assets" / name).read_text(encoding="utf-8")


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
