"""`embed`: the 3D shape of a set of points, from their distances or tracks in partial views."""

from equiview.embedding.api import embed
from equiview.embedding.findings import Finding
from equiview.embedding.paper import PaperMethod
from equiview.embedding.shape import Shape

__all__ = ["Finding", "PaperMethod", "Shape", "embed"]
