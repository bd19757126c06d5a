"""A network as the route uses it."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from equiview.arrays import Ints
from equiview.parallel import thread_map
from equiview.pi3 import PATCH, load_network
from equiview.pi3.memory import require_room, views_that_fit
from equiview.pi3.predict import Output, predict
from equiview.pipeline.neural.framing import Framing
from equiview.progress import stage

_CPU_WINDOW = 16
_GPU_WINDOW = 64  # Where not all views fit. In larger windows, attention across views takes most of the time.


class NetworkPredictor:
    patch = PATCH

    def __init__(self, model: str, device: str, fast: bool) -> None:
        with stage("Loading the network"):
            self._network = load_network(model, device, "fast" if fast else "auto")
        config = self._network.config
        self.name, self.pixels, self.metric = Path(model).absolute().name, config.pixels, config.extended

    def window(self, views: int, wanted: int | None) -> int:
        device, most = self._network.device, views_that_fit(self._network, self.pixels)
        usual = _CPU_WINDOW if device.type == "cpu" else views if views <= most else min(most, _GPU_WINDOW)
        size = min(views, wanted or max(4, usual))
        require_room(self._network, size, self.pixels)
        return size

    def predict(self, framings: list[Framing], windows: Ints) -> Iterator[Output]:
        def images(views: Ints) -> np.ndarray:
            return np.stack(thread_map(Framing.image, [framings[view] for view in views]))

        def hints(views: Ints) -> dict[str, np.ndarray]:
            return _hints([framings[view] for view in views]) if self._network.config.extended else {}

        return predict(self._network, windows, images, hints)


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
