"""Views of points on a mesh, with the noise models and scores of the 3DMPE paper. A mesh's longest side is 1."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import trimesh
from scipy.linalg import orthogonal_procrustes
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

MESH_SUFFIXES = {".obj", ".off", ".ply", ".stl", ".glb"}


@dataclass(frozen=True)
class Setting:
    points: int = 512
    views: int = 5
    seen_in: int | None = 4  # Views per point. None: all from which the mesh does not hide it.
    band: float | None = None  # Degrees about one axis. None: any rotation.
    known: bool = False  # Whether the method is given the projections.
    noisy: float = 0.0  # The paper's q for distance noise: the share of points whose distances are all noisy,
    variance: float = 0.05  # and its p.
    swapped: float = 0.0  # Its q for matching noise: the share of points that trade places with another in one view,
    reach: float = 0.1  # and its p.
    wrong: float = 0.0  # Not in the paper: the share of observations that are of any other point.


@dataclass(frozen=True, eq=False)
class Simulation:
    truth: np.ndarray
    distances: np.ndarray
    visible: np.ndarray
    projections: np.ndarray | None

    def arguments(self) -> tuple:
        return self.distances, self.visible, self.projections


def load_meshes(paths: list[Path]) -> list[trimesh.Trimesh]:
    """Files, or every mesh below a folder, such as a category of ShapeNet or Pix3D."""
    files = [file for path in paths for file in (sorted(path.rglob("*")) if path.is_dir() else [path])]
    meshes = [trimesh.load_mesh(file) for file in files if file.suffix.lower() in MESH_SUFFIXES]
    return [mesh.apply_scale(1 / mesh.extents.max()) for mesh in meshes]


def simulate(mesh: trimesh.Trimesh, setting: Setting, seed: int) -> Simulation:
    rng, count, views = np.random.default_rng(seed), setting.points, setting.views
    truth = np.asarray(trimesh.sample.sample_surface(mesh, count, seed=seed)[0])
    if setting.band is None:
        rotations = Rotation.random(views, rng).as_matrix()
    else:
        angles = setting.band * (np.arange(views) + rng.uniform(0.2, 0.8, views)) / views
        rotations = Rotation.from_euler("y", angles[:, None], degrees=True).as_matrix()
    if setting.seen_in is None:
        outward = np.repeat(-rotations[:, 2], count, axis=0)
        visible = ~mesh.ray.intersects_any(np.tile(truth, (views, 1)) + 1e-3 * outward, outward).reshape(views, count)
    else:
        visible = rng.permuted(np.tile(np.arange(views)[:, None], count), axis=0) < setting.seen_in

    xy = truth @ rotations[:, :2].mT
    for point in rng.permutation(count)[: round(setting.swapped * count)]:
        apart = np.where(np.arange(count) == point, np.inf, np.linalg.norm(truth - truth[point], axis=1))
        pair, view = [point, rng.choice(np.flatnonzero(apart <= max(setting.reach, apart.min())))], rng.integers(views)
        xy[view, pair] = xy[view, pair[::-1]]
    view, point = np.nonzero(rng.random((views, count)) < setting.wrong)
    xy[view, point] = xy[view, rng.integers(count, size=len(view))]

    distances = np.stack([cdist(each, each) for each in xy])
    if setting.noisy:
        noise = rng.normal(0, setting.variance**0.5, distances.shape)
        noise[:, rng.permutation(count) >= setting.noisy * count] = 0
        distances = np.maximum(distances + noise + noise.mT, 0)
    return Simulation(truth, distances, visible, rotations[:, :2] if setting.known else None)


def aligned(points: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The placed points and their truth, after the best rigid motion or mirror."""
    placed = np.isfinite(points[:, 0])
    found, true = (each[placed] - each[placed].mean(0) for each in (points, truth))
    return found @ orthogonal_procrustes(found, true)[0], true


def scores(points: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """Chamfer and EMD times 100, and ROA, over the placed points; and the share that is placed."""
    found, true = aligned(points, truth)
    apart = cdist(found, true)
    return {
        "chamfer": 100 * (apart.min(0).mean() + apart.min(1).mean()),
        "emd": 100 * apart[linear_sum_assignment(apart)].mean(),
        "roa": np.mean(np.diag(apart) ** 2),
        "placed": len(found) / len(truth),
    }
