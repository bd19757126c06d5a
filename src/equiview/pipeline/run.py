"""The main job, from top to bottom."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

from equiview.capture import Capture, Inputs, Photo, read_capture
from equiview.pipeline.assemble import build_scene
from equiview.pipeline.checks import check_capture, check_choices, check_memory
from equiview.pipeline.depths import with_given_depths
from equiview.pipeline.frame import settle_frame
from equiview.pipeline.priors import PathLike, Priors
from equiview.progress import Stage, watching
from equiview.scene import Scene

if TYPE_CHECKING:
    from equiview.pipeline.neural.passes import Predictor

logger = logging.getLogger(__name__)


def reconstruct(
    inputs: Inputs,
    *,
    sparse: bool = False,
    depth_pixels: int | None = None,
    model: PathLike | None = None,
    fast: bool = False,
    device: str | None = None,
    window: int | None = None,
    refine: bool = True,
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
    check_choices(sparse, depth_pixels, model, fast, device, window, refine)
    priors, stages = Priors(masks, cameras, focal, depths, distance), dict[Stage, None]()

    @cache
    def network() -> "Predictor":
        from equiview.pipeline.neural.predictor import NetworkPredictor

        return NetworkPredictor(str(model), device or "auto", fast)

    def vet(photos: list[Photo]) -> None:
        if not sparse:
            check_memory(photos, depth_pixels)
        if model is not None:
            network().window(len(photos), window)

    with watching(stages.setdefault):
        capture = read_capture(inputs, priors.folders, vet)
        check_capture(capture)
        vet(capture.photos)  # Now with the frames of videos.
        capture = priors.attach(capture)
        known_distance = priors.find_distance(capture.photos)
        scene = _placed(capture, None if model is None else network(), window, refine)
        scene = settle_frame(scene, known_distance)
        scene = scene.without_depth() if sparse else _dense(scene, depth_pixels)
    for warning in scene.report.warnings:
        logger.warning(warning)
    return replace(scene, report=replace(scene.report, timings=_timings(stages)))


def _placed(capture: Capture, network: "Predictor | None", window: int | None, refine: bool) -> Scene:
    if network is None:
        from equiview.sfm import place_photos

        return build_scene(capture, place_photos(capture.photos))
    from equiview.pipeline.neural import place_with

    return place_with(network, capture, window, refine)


def _dense(scene: Scene, depth_pixels: int | None) -> Scene:
    """From the network's depth where the views carry it, and else by stereo."""
    if scene.views[0].depth is None:
        from equiview.stereo import densify

        return densify(with_given_depths(scene), depth_pixels)
    from equiview.pipeline.neural import fuse_maps

    return fuse_maps(scene, depth_pixels)


def _timings(stages: Iterable[Stage]) -> dict[str, float]:
    seconds: dict[str, float] = {}
    for stage in stages:
        seconds[stage.name] = round(seconds.get(stage.name, 0) + (stage.seconds or 0), 3)
    return seconds
