"""Rendered photos with the placement that a perfect solver would return."""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache

import av
import numpy as np
from PIL import ExifTags, Image

from equiview import synthetic
from equiview.capture import Capture, Photo
from equiview.geometry import Camera, invert_poses, transform_points
from equiview.pipeline.assemble import build_scene
from equiview.placement import Placement
from equiview.tracks import Tracks

LENS = Camera(241, 167, 230.0, 231.0, 123.3, 80.9, k1=-0.12, k2=0.03, p1=0.002, p2=-0.001)


@dataclass(frozen=True)
class Known:
    images: list
    depths: list
    placement: Placement

    def photos(self):
        return [Photo.from_array(f"view{index}.png", image) for index, image in enumerate(self.images)]

    def scene(self, photos=None, **changes):
        return build_scene(Capture(photos or self.photos(), []), replace(self.placement, **changes))

    def write(self, folder, suffix=".jpg"):
        folder.mkdir(parents=True)
        for index, image in enumerate(self.images):
            Image.fromarray(image).save(folder / f"view{index}{suffix}", quality=95)
        return folder


@cache
def known(lens=LENS, count=6, arc=100):
    world, poses = synthetic.clutter(0), synthetic.orbit(count, arc=arc)
    images, depths = zip(*(world.render(lens, pose) for pose in poses), strict=True)
    rays = lens.rays(lens.pixel_centres())[4::9, 4::9]
    local = [(rays * depth[4::9, 4::9, None])[depth[4::9, 4::9] > 0] for depth in depths]
    points = np.concatenate([transform_points(pose, part) for pose, part in zip(poses, local, strict=True)])

    rows = []
    for view, (pose, depth) in enumerate(zip(poses, depths, strict=True)):
        local = transform_points(invert_poses(pose), points)
        xy = lens.project(local)
        ahead = np.linalg.norm(local[:, :2], axis=1) < local[:, 2]
        inside = np.flatnonzero(ahead & np.all((xy > 0) & (xy < (lens.width, lens.height)), axis=1))
        x, y = xy[inside].astype(int).T
        seen = inside[np.abs(depth[y, x] / local[inside, 2] - 1) < 0.01]
        rows.append((np.full(len(seen), view), seen, xy[seen]))
    tracks = Tracks(*map(np.concatenate, zip(*rows, strict=True)))
    return Known(list(images), list(depths), Placement([lens] * count, poses, points, tracks, np.ones(count, bool)))


def save_turned(path, image, tag, exif=None):
    """Store `image` so that it stands upright under the EXIF orientation `tag`."""
    turns, mirrored = {1: (0, 0), 2: (0, 1), 3: (2, 0), 4: (2, 1), 5: (3, 1), 6: (1, 0), 7: (1, 1), 8: (3, 0)}[tag]
    exif = Image.Exif() if exif is None else exif
    exif[ExifTags.Base.Orientation] = tag
    stored = Image.fromarray(np.ascontiguousarray(np.rot90(image, turns)[:, :: -1 if mirrored else 1]))
    stored.save(path, exif=exif, **{".jpg": {"quality": 98}, ".webp": {"lossless": True}}.get(path.suffix, {}))
    return path


def write_video(path, frames, rotation=0, rate=30, pixel_aspect=1):
    with av.open(str(path), "w") as video:
        stream = video.add_stream("mpeg4", rate, options={"qmax": "2"})
        stream.height, stream.width = frames[0].shape[:2]
        stream.codec_context.sample_aspect_ratio = Fraction(pixel_aspect)
        if rotation:
            stream.set_display_rotation(rotation)
        for frame in frames:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(frame), "rgb24")))
        video.mux(stream.encode())
    return path
