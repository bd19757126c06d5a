"""The `Scene` type, its result folder and its preview."""

from equiview.scene.report import PhotoReport, Report, Scale
from equiview.scene.scene import Scene, SparsePoints
from equiview.scene.view import View

__all__ = ["PhotoReport", "Report", "Scale", "Scene", "SparsePoints", "View"]
