"""The main job, from top to bottom."""

import logging
from collections.abc import Iterable
from dataclasses import replace

from equiview.capture import Capture, Inputs, read_capture
from equiview.errors import InputError, ReconstructionError
from equiview.pipeline.assemble import build_scene
from equiview.pipeline.depths import with_given_depths
from equiview.pipeline.frame import settle_frame
from equiview.pipeline.priors import PathLike, Priors
from equiview.progress import Stage, watching
from equiview.scene import Scene
from equiview.scene.report import some_of

logger = logging.getLogger(__name__)

_DEPTH_PIXELS = range(1_000, 20_000_001)


def reconstruct(
    inputs: Inputs,
    *,
    sparse: bool = False,
    depth_pixels: int | None = None,
    model: PathLike | None = None,
    fast: bool = False,
    device: str | None = None,
    masks: PathLike | None = None,
    cameras: PathLike | None = None,
    focal: float | None = None,
    depths: PathLike | None = None,
    distance: tuple[str, str, float] | None = None,
) -> Scene:
    """Find the cameras, depth and point cloud of folders, photo files, videos or image arrays.

    The options are those of `equiview reconstruct`. Raises `InputError` for unusable input, and
    `ReconstructionError` for photos that determine no sound scene.
    """
    _check_choices(sparse, depth_pixels, model, fast, device)
    priors, stages = Priors(masks, cameras, focal, depths, distance), dict[Stage, None]()
    with watching(stages.setdefault):
        capture = priors.attach(_enough(read_capture(inputs, priors.folders)))
        known_distance = priors.find_distance(capture.photos)
        if model is None:
            from equiview.sfm import place_photos

            scene = settle_frame(build_scene(capture, place_photos(capture.photos)), known_distance)
            if not sparse:
                from equiview.stereo import densify

                scene = densify(with_given_depths(scene), depth_pixels)
        else:
            from equiview.pipeline.neural import reconstruct_with_network

            scene = reconstruct_with_network(
                capture, model=str(model), fast=fast, device=device or "auto", sparse=sparse, depth_pixels=depth_pixels
            )
            scene = settle_frame(scene, known_distance)
    for warning in scene.report.warnings:
        logger.warning(warning)
    return replace(scene, report=replace(scene.report, timings=_timings(stages)))


def _check_choices(
    sparse: bool, depth_pixels: int | None, model: PathLike | None, fast: bool, device: str | None
) -> None:
    if model is None and (fast or device):
        raise InputError(f"--{'fast' if fast else 'device'} applies only to a network; add --model, or leave it out")
    if depth_pixels is not None and sparse:
        raise InputError("--depth-pixels sizes the depth maps, which --sparse skips; leave one of them out")
    if depth_pixels is not None and not _DEPTH_PIXELS[0] <= depth_pixels <= _DEPTH_PIXELS[-1]:
        raise InputError(
            f"--depth-pixels counts all pixels of a depth map, from {_DEPTH_PIXELS[0]:,} to {_DEPTH_PIXELS[-1]:,}; "
            f"1000000 is about 1155×866, and {depth_pixels:,} is out of range"
        )


def _enough(capture: Capture) -> Capture:
    for name, reason in capture.skipped:
        logger.warning("skipped %s: %s", name, reason)
    photos = capture.photos
    if len(photos) == 1 and photos[0].time is not None:
        raise ReconstructionError("the camera does not move in this video; walk around the subject while filming")
    if len(photos) < 2:
        found = f"only {photos[0].name} is usable" if photos else "none was found"
        unusable = f" ({some_of([name for name, _ in capture.skipped])} could not be read)" if capture.skipped else ""
        raise InputError(f"at least two photos are needed, but {found}{unusable}; give overlapping photos or a video")
    return capture


def _timings(stages: Iterable[Stage]) -> dict[str, float]:
    seconds: dict[str, float] = {}
    for stage in stages:
        seconds[stage.name] = round(seconds.get(stage.name, 0) + (stage.seconds or 0), 3)
    return seconds
