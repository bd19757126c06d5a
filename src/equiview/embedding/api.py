"""`embed`: checks its arguments, and hands the input to a method."""

from os import PathLike
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from equiview.embedding.evidence import Evidence
from equiview.embedding.from_distances import solve_distances
from equiview.embedding.from_tracks import PerspectiveName, solve_tracks
from equiview.embedding.given import Given
from equiview.embedding.observations import order_distances, order_projections, order_tracks
from equiview.embedding.paper import PaperMethod, check_size, solve_as_published
from equiview.embedding.presentation import present
from equiview.embedding.reading import read_given, read_projections
from equiview.embedding.shape import Shape
from equiview.errors import InputError
from equiview.paths import user_path
from equiview.tracks import Tracks

MethodName = Literal["robust", "paper", "mds"]


def embed(
    data: Tracks | ArrayLike | str | PathLike[str],
    visible: ArrayLike | None = None,
    projections: ArrayLike | str | PathLike[str] | None = None,
    *,
    perspective: PerspectiveName = "auto",
    method: MethodName | PaperMethod = "robust",
    image_size: tuple[int, int] | None = None,
    focal: float | None = None,
) -> Shape:
    """Find the 3D points that agree with partial views of them.

    Args:
        data: Distances (views, points, points) with NaN for missing ones; `Tracks`; or the path of a table of
            either, a `.npz` or `.mat` file, or a COLMAP model.
        visible: Flags (views, points) for distances. The distances of hidden points are never read.
        projections: Known orthographic projections (views, 2, 3), or a file that holds them.
        perspective: For tracks. "auto" takes the pinhole only where it fits significantly better.
        method: Ours; the paper's, which is orthographic and quadratic; or the paper's MDS baseline.
        image_size: Width and height, which put the principal point at the middle of the image.
        focal: A known focal length in the tracks' units. It implies the pinhole perspective.

    Raises:
        InputError: The input or an argument is unusable.
        ReconstructionError: The input determines no shape. A weakly determined one is returned, with `findings`.
    """
    _check_options(perspective, method, image_size, focal)
    given = read_given(user_path(data)) if isinstance(data, str | PathLike) else Given(data)
    visible, image_size = given.visible if visible is None else visible, image_size or given.image_size
    if isinstance(projections, str | PathLike):
        projections = read_projections(user_path(projections), given.labels)
    projections = given.projections if projections is None else projections
    if perspective == "pinhole" or focal is not None:
        _check_pinhole(given, projections is not None, perspective, method)
        perspective = "pinhole"

    if isinstance(given.data, Tracks):
        if visible is not None:
            raise InputError("`visible` goes with distances; tracks simply have no row for a hidden point")
        tracks, order = order_tracks(given.data, given.labels)
        if method != "robust":
            check_size(len(order.points), np.bincount(tracks.view))
        evidence = Evidence.of_tracks(tracks, order, order_projections(projections, order), image_size)
        del tracks
    else:
        distances, order = order_distances(given.data, visible, given.labels)
        if method != "robust":
            check_size(len(order.points), [len(view.points) for view in distances])
        evidence = Evidence.of_distances(distances, order, order_projections(projections, order))

    if method == "mds":
        return present(evidence, solve_as_published(evidence, PaperMethod(steps=0)), "mds")
    if method != "robust":
        settings = method if isinstance(method, PaperMethod) else PaperMethod()
        return present(evidence, solve_as_published(evidence, settings), "paper")
    if evidence.distances is None:
        return present(evidence, solve_tracks(evidence, perspective, image_size, focal), "robust")
    return present(evidence, solve_distances(evidence), "robust")


def _check_options(
    perspective: str, method: str | PaperMethod, image_size: tuple[int, int] | None, focal: float | None
) -> None:
    if perspective not in get_args(PerspectiveName):
        raise InputError(f"the perspective must be auto, orthographic or pinhole, not {perspective!r}")
    if not isinstance(method, PaperMethod) and method not in get_args(MethodName):
        raise InputError(f"the method must be robust, paper or mds, not {method!r}")
    if image_size is not None and not (np.shape(image_size) == (2,) and all(1 <= side < 1e9 for side in image_size)):
        raise InputError(f"the image size must be a positive width and height, not {image_size}")
    if focal is not None and not 0 < focal < np.inf:
        raise InputError(f"the focal length must be a positive number, not {focal}")


def _check_pinhole(given: Given, projections: bool, perspective: str, method: str | PaperMethod) -> None:
    for clashes, reason in (
        (not isinstance(given.data, Tracks), "distances are orthographic"),
        (projections, "known projections are orthographic"),
        (method != "robust", "the paper's method is orthographic"),
        (perspective == "orthographic", "the orthographic one was asked for"),
    ):
        if clashes:
            raise InputError(f"cannot use a focal length or the pinhole perspective: {reason}")
