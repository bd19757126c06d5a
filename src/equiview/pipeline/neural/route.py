"""One pass of a network over all photos."""

import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np

from equiview.capture import Capture, Photo
from equiview.errors import InputError, ReconstructionError
from equiview.parallel import thread_map
from equiview.pi3 import PATCH, Network, load_network
from equiview.pi3.predict import predict
from equiview.pipeline.neural.assemble import scene_from_maps
from equiview.pipeline.neural.framing import Framing, frame_photos
from equiview.pipeline.neural.maps import ViewMap
from equiview.progress import stage
from equiview.scene import Scale, Scene

_FULL_SIZE_VIEWS = 128  # The most in one pass without CUDA, where memory runs out without a catchable error.


def reconstruct_with_network(
    capture: Capture, *, model: str, fast: bool, device: str, sparse: bool, depth_pixels: int | None
) -> Scene:
    """The network's own answer as a scene: in the given frame if there is one, and otherwise in the network's."""
    with stage("Loading the network"):
        network = load_network(model, device, "fast" if fast else "auto")
    metric, maps = network.config.extended, predict_maps(network, capture.photos)
    del network
    scene = scene_from_maps(capture, maps, sparse, depth_pixels)
    scale = Scale("network", "metres, roughly, as the network estimates them") if metric else Scale()
    return replace(scene, report=replace(scene.report, route=Path(model).absolute().name, scale=scale))


def predict_maps(network: Network, photos: list[Photo]) -> list[ViewMap]:
    """A map for every photo, in an order that depends only on their content."""
    config = network.config
    limit = _FULL_SIZE_VIEWS * 255_000 * 1024 // (config.pixels * config.width)
    if network.device.type != "cuda" and len(photos) > limit:
        raise InputError(
            f"{len(photos)} views are more than the {limit} that this network takes without a CUDA GPU; "
            "use fewer, or leave out the model"
        )
    framings = frame_photos(photos, config.pixels, PATCH)
    images = thread_map(Framing.image, framings, "Preparing photos")
    order = sorted(range(len(photos)), key=lambda index: hashlib.sha256(images[index].data).digest())
    framings = [framings[index] for index in order]
    found = predict(network, np.stack([images[index] for index in order]), _hints(framings) if config.extended else {})

    poses, points, logits = (
        x[0].numpy() for x in (found.world_from_camera, found.local_points, found.confidence_logits)
    )
    if not np.isfinite(poses).all():
        raise ReconstructionError("the network's poses are not finite numbers; its weights may be damaged")
    outputs = zip(framings, poses, points, logits, strict=True)
    return thread_map(lambda output: ViewMap.from_canvas(*output), outputs, "Filtering depth")


def _hints(framings: list[Framing]) -> dict[str, np.ndarray]:
    """What the user gave, as Pi3X's conditions."""
    photos = [framing.view.photo for framing in framings]
    hints = {
        "intrinsics": np.array([framing.intrinsics for framing in framings]),
        "ray_mask": np.array([framing.lens_known for framing in framings]),
        "poses": np.array([np.eye(4) if p.world_from_camera is None else p.world_from_camera for p in photos]),
        "pose_mask": np.array([photo.world_from_camera is not None for photo in photos]),
    }
    if any(photo.depth_file for photo in photos):
        depths = np.array(thread_map(Framing.given_depth, framings))
        hints |= {"depths": depths, "depth_mask": depths.max((1, 2)) > 0}
    return hints
