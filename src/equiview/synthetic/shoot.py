"""Photo files of a generated scene, and how far a reconstruction from them is off."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from equiview.arrays import Floats
from equiview.geometry import Camera, fit_similarity, rotation_angles
from equiview.parallel import thread_map
from equiview.scene import Scene
from equiview.synthetic.diorama import diorama
from equiview.synthetic.paths import orbit
from equiview.synthetic.world import World

_DEPTH_VIEWS = 4  # How many depth maps are measured.


@dataclass(frozen=True)
class Errors:
    """Medians, once the cameras are aligned with the true ones. Lengths are in the world's metres."""

    position: float
    degrees: float
    focal: float  # As a fraction.
    depth: float
    coverage: float  # The share of the pixels that see a surface which have a depth.


@dataclass(frozen=True, eq=False)
class Shoot:
    world: World
    camera: Camera
    world_from_camera: Floats  # (photos, 4, 4)

    @classmethod
    def of_village(cls) -> "Shoot":
        """A walk round the diorama, with a lens that distorts a little."""
        return cls(diorama(), Camera(800, 600, 820, 820, 400, 300, k1=-0.05), orbit(24, radius=5.8))

    def write_photos(self, folder: Path) -> None:
        """Write JPEG files, which say nothing of the lens or the poses."""

        def write(index: int) -> None:
            image, _ = self.world.render(self.camera, self.world_from_camera[index])
            Image.fromarray(image).save(folder / f"{index:04}.jpg", quality=92)

        thread_map(write, range(len(self.world_from_camera)), "Rendering photos")

    def errors(self, scene: Scene) -> Errors:
        """Measure a dense reconstruction of the photos from `write_photos`."""
        true = self.world_from_camera[[int(Path(view.name).stem) for view in scene.views]]
        alignment = fit_similarity(scene.world_from_camera[:, :3, 3], true[:, :3, 3])
        found = alignment.poses(scene.world_from_camera)

        pairs = []
        for index in range(0, len(found), max(1, len(found) // _DEPTH_VIEWS)):
            if (own := scene.views[index].depth) is not None:
                _, exact = self.world.render(scene.views[index].camera.resized(*own.shape[::-1]), found[index])
                pairs.append(np.stack([own * alignment.scale, exact])[:, exact > 0])
        depth, true_depth = np.concatenate(pairs, axis=1)
        return Errors(
            position=float(np.median(np.linalg.norm(found[:, :3, 3] - true[:, :3, 3], axis=1))),
            degrees=float(np.degrees(np.median(rotation_angles(found[:, :3, :3].mT @ true[:, :3, :3])))),
            focal=float(np.median([abs(view.lens.fx / self.camera.fx - 1) for view in scene.views])),
            depth=float(np.median(np.abs(depth - true_depth)[depth > 0])),
            coverage=float(np.mean(depth > 0)),
        )
