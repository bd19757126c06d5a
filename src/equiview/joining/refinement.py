"""From joined maps to cameras that the photos have made precise, with a word on how far each can be trusted."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from equiview.arrays import Bools, Floats, Ints
from equiview.errors import ReconstructionError, some_of
from equiview.geometry import Camera, Similarity, rotation_angles
from equiview.joining import appearance, trust
from equiview.joining.guidance import guide, is_foreseen
from equiview.joining.starts import on_scaffold, rough_model
from equiview.matching.graph import MatchGraph
from equiview.matching.linking import FIRM, Pair
from equiview.placement import Placement
from equiview.progress import stage
from equiview.sfm.folds import Discord
from equiview.sfm.from_photos import first_lens, place_pictures, polished
from equiview.sfm.lenses import Lens
from equiview.sfm.maps import SIDE
from equiview.sfm.model import Model
from equiview.sfm.pictures import Pictures
from equiview.sfm.priors import lens_warnings, with_given_poses
from equiview.sfm.scaffold import Scaffold
from equiview.tracks import Tracks

_ODD_TURN = np.radians(15)
_UNCONFIRMED = "too little of it matches other views, so its pose is the network's word alone"
_IN_GROUP = "the photos confirm its pose within a group of {} views, but only the network ties that to the rest"
_CONTRADICTED = "the photos contradict the network's pose for it, and give no other; add views in between"


class Placed(NamedTuple):
    placement: Placement
    depths: Floats | None  # Each view's coarse depth map in the placement's unit; None if the network was overruled.


def as_joined(pictures: Pictures, scaffold: Scaffold, cameras: list[Camera]) -> Placed:
    """The network's own answer, with its `cameras`."""
    model = on_scaffold(scaffold, [Lens.given(camera) for camera in cameras], Tracks([], [], np.zeros((0, 2))))
    return _concluded(model, pictures, np.full(len(cameras), -1), {})


def refine(pictures: Pictures, graph: MatchGraph, scaffold: Scaffold, cameras: list[Camera]) -> Placed:
    """Tracks make the views precise, and the maps hold those that have none. Where the two disagree, tracks win."""
    guided = graph.fork()  # If the network is overruled, so are the matches that it led to.
    guide(guided, pictures, scaffold.own)
    keypoints, pairs = guided.table()
    table, greys = Model.unplaced([first_lens(photo) for photo in pictures.views], keypoints), pictures.thumbnails(SIDE)
    places = table.places()
    with stage("Placing cameras"):
        pairs = appearance.without_look_alikes(pairs, places, scaffold.own, greys)
        model = rough_model(scaffold, table, cameras, pairs)
    if model is None:
        return without_network(pictures, graph, "the photos contradict the network")
    model = polished(model, pictures)

    with stage("Checking"):
        groups = trust.photo_groups(model)
        wrong = _disowned(model, groups < 0, places, pairs, greys)
    if wrong.sum() >= model.view_count / 2:
        return without_network(pictures, graph, "the photos contradict the network")
    adjusted = model.scaffold
    assert adjusted
    model = replace(replace(model.without(groups < 0), scaffold=None).without(wrong), scaffold=adjusted)
    unit = np.median(
        (scaffold.own.typical_depth / adjusted.own.typical_depth)[~wrong]
    )  # The network's, perhaps metres.
    model = model.moved(Similarity(float(unit), np.eye(3), np.zeros(3)))
    return _concluded(model, pictures, groups, _reasons(groups, wrong))


def without_network(pictures: Pictures, graph: MatchGraph, cause: str) -> Placed:
    """What the photos give alone, under a warning that says so."""
    try:
        placement = place_pictures(pictures, graph)
    except ReconstructionError as error:
        raise ReconstructionError(f"{cause}, and alone they give no scene: {error}") from error
    warning = f"{cause}, so none of its answer was used: cameras and depth come from the photos alone"
    return Placed(replace(placement, warnings=[warning, *placement.warnings]), None)


def _disowned(model: Model, untracked: Bools, places: Floats, pairs: list[Pair], greys: Floats) -> Bools:
    """Of the `untracked` views, those that no window holds, or whose matches or looks speak against their place."""
    assert model.scaffold
    placed, wrong = model.placed, ~model.scaffold.holds()
    own = replace(model.scaffold.own, pose=model.world_from_camera)
    for pair in pairs:
        views = [pair.first, pair.second]
        if len(pair.inliers) >= FIRM and untracked[views].any() and placed[views].all():
            wrong[views] |= not is_foreseen(pair, places, own)
    wrong[placed] |= appearance.look_wrong(own[placed], greys[placed], untracked[placed])
    return wrong & untracked


def _concluded(model: Model, pictures: Pictures, groups: Ints, reasons: dict[int, str]) -> Placed:
    given, warnings = pictures.given_poses(), list[str]()
    if _fix_a_frame(given):  # A network also takes photos from one spot, whose poses give no scale.
        model, warnings = with_given_poses(model, pictures, (groups == 0) & _fix_a_frame(given[groups == 0]))
    assert model.scaffold
    if model.used.any():
        warnings += lens_warnings(model, pictures.views) + Discord.of(model, pictures).warnings(pictures)
    turns = rotation_angles(model.world_from_camera[:, :3, :3].mT @ model.scaffold.own.pose[:, :3, :3])
    if odd := sorted(pictures.views[v].name for v in np.flatnonzero(model.held & (groups < 0) & (turns > _ODD_TURN))):
        warnings.append(f"the network disagrees with the given poses of {some_of(odd)}; they were kept")

    reasons = {view: reason for view, reason in reasons.items() if not model.held[view]}
    others = [np.flatnonzero(groups == number).tolist() for number in range(1, groups.max() + 1)]
    cameras, tracks = [lens.camera for lens in model.lenses], model.tracks[model.used]
    found = Placement(cameras, model.world_from_camera, model.points, tracks, groups == 0, reasons, others, warnings)
    return Placed(pictures.for_every_photo(found), model.scaffold.own.depth)


def _fix_a_frame(given: Floats) -> bool:
    return len(np.unique(given[np.isfinite(given[:, 0, 0]), :3, 3], axis=0)) > 1


def _reasons(groups: Ints, wrong: Bools) -> dict[int, str]:
    sizes = np.bincount(groups + 1)[groups + 1]
    return {
        view: _CONTRADICTED if wrong[view] else _UNCONFIRMED if groups[view] < 0 else _IN_GROUP.format(sizes[view])
        for view in np.flatnonzero(groups != 0).tolist()
    }
