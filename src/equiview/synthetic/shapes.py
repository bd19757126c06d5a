"""Faceted solids. Each stands on the origin, with its faces wound counter-clockwise as seen from outside."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from equiview.arrays import Floats
from equiview.synthetic.materials import Material


@dataclass(frozen=True, eq=False)
class Solid:
    triangles: Floats  # (triangles, 3 corners, 3)
    material: Material

    def moved(self, x: float, y: float, z: float) -> "Solid":
        return replace(self, triangles=self.triangles + np.array([x, y, z]))

    def scaled(self, x: float, y: float, z: float) -> "Solid":
        return replace(self, triangles=self.triangles * np.array([x, y, z]))

    def turned(self, radians: float, axis: int = 2) -> "Solid":
        """Rotated about the x, y or z axis: 0, 1 or 2."""
        a, b = (axis + 1) % 3, (axis + 2) % 3
        rotation = np.eye(3)
        rotation[[a, b], [a, b]] = np.cos(radians)
        rotation[b, a], rotation[a, b] = np.sin(radians), -np.sin(radians)
        return replace(self, triangles=self.triangles @ rotation.T)

    def inside_out(self) -> "Solid":
        """Visible from within, and transparent from without."""
        return replace(self, triangles=self.triangles[:, ::-1])


def lathe(profile: ArrayLike, sides: int, material: Material) -> Solid:
    """A closed solid of revolution about z, through `profile`'s (radius, height) pairs from the bottom up."""
    radius, height = np.asarray(profile, np.float64).T
    radius, height = np.pad(radius, 1)[:, None], np.pad(height, 1, mode="edge")[:, None]
    angle = (np.arange(sides) + 0.5) * 2 * np.pi / sides
    rings = np.stack(np.broadcast_arrays(radius * np.cos(angle), radius * np.sin(angle), height), -1)
    next_rings = np.roll(rings, -1, axis=1)
    lower = np.stack([rings[:-1], next_rings[:-1], next_rings[1:]], -2)[radius[:-1, 0] > 0]
    upper = np.stack([rings[:-1], next_rings[1:], rings[1:]], -2)[radius[1:, 0] > 0]
    return Solid(np.concatenate([lower, upper]).reshape(-1, 3, 3), material)


def cylinder(radius: float, height: float, material: Material, sides: int = 16) -> Solid:
    return lathe([(radius, 0), (radius, height)], sides, material)


def cone(radius: float, height: float, material: Material, sides: int = 12) -> Solid:
    return lathe([(radius, 0), (0, height)], sides, material)


def ball(radius: float, material: Material, sides: int = 12) -> Solid:
    latitude = np.linspace(0, np.pi, sides // 2 + 1)
    return lathe(radius * np.c_[np.sin(latitude).round(12), 1 - np.cos(latitude)], sides, material)


def box(width: float, depth: float, height: float, material: Material) -> Solid:
    return cylinder(np.sqrt(0.5), height, material, sides=4).scaled(width, depth, 1)


def gable(width: float, depth: float, height: float, material: Material) -> Solid:
    """A triangular prism whose ridge runs along x."""
    lying = cylinder(1, 1, material, sides=3).turned(np.pi / 2, axis=1).moved(-0.5, 0, 0.5)
    return lying.scaled(width, depth / np.sqrt(3), height / 1.5)
