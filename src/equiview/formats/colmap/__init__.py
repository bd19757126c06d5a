"""COLMAP's sparse model: read as text or binary, written as binary. Its pixels and camera axes are ours."""

from equiview.formats.colmap.model import Image, Model, find_model, read_cameras, read_model, write_model

__all__ = ["Image", "Model", "find_model", "read_cameras", "read_model", "write_model"]
