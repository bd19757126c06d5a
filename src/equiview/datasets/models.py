"""Scenes from any source: result folders, truth folders, COLMAP models, `transforms.json` and TUM trajectories."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from equiview.capture.files import PHOTO_SUFFIXES, natural_order
from equiview.capture.given import GivenCamera
from equiview.datasets import files
from equiview.datasets.sequence import Frame, Sequence
from equiview.errors import InputError
from equiview.formats import colmap, nerfstudio
from equiview.formats.depth import read_depth
from equiview.formats.named_arrays import read_arrays
from equiview.scene import Scene, layout
from equiview.scene.folder import find_report

_REACH = 3  # Neighbours in a capture are about as far apart as in TartanAir.


def scene_frames(scene: Scene) -> list[Frame]:
    """The views of a scene. Only one that was loaded from a folder has image files."""
    lenses = {photo.name: photo.lens for photo in scene.report.photos}
    dense = any(view.depth is not None for view in scene.views)
    return [
        Frame(
            view.name,
            view.photo.content if isinstance(view.photo.content, Path) and view.lens == view.camera else None,
            view.world_from_camera,
            view.camera,
            partial(getattr, view, "depth") if dense else None,
            partial(getattr, view, "mask"),
            view.time,
            lenses.get(view.name),
        )
        for view in scene.views
    ]


def result(folder: Path, name: str) -> Iterator[Sequence]:
    if (report := find_report(folder)) and report.get("kind") == "scene":
        with files.reading(folder):
            metric = report["scale"]["source"] not in ("none", "cameras")  # Given cameras may have any unit.
        yield Sequence("result", name, partial(_result_frames, folder), metric=metric, reach=_REACH)


def _result_frames(folder: Path) -> list[Frame]:
    return scene_frames(Scene.load(folder))


def truth_folder(folder: Path, name: str) -> Iterator[Sequence]:
    if (folder / "truth.npz").exists():
        yield Sequence("truth folder", name, partial(_truth_frames, folder / "truth.npz"), reach=_REACH)


def _truth_frames(path: Path) -> list[Frame]:
    arrays, _ = read_arrays(path, ("names", "intrinsics", "cam_to_world", "distortion", "depth_scale"))
    frames = []
    with files.reading(path):
        for index, name in enumerate(map(str, arrays["names"])):
            distortion = arrays["distortion"][index] if "distortion" in arrays else (0, 0, 0, 0)
            depth = path.with_name("depth") / Path(name).with_suffix(".png")
            frames.append(
                Frame(
                    name,
                    path.with_name("images") / name,
                    files.rigid(arrays["cam_to_world"][index]),
                    partial(files.pinhole, arrays["intrinsics"][index].reshape(3, 3), distortion=distortion),
                    partial(files.png_depth, depth, arrays["depth_scale"].item()) if depth.exists() else None,
                )
            )
    return frames


def colmap_model(folder: Path, name: str) -> Iterator[Sequence]:
    if model := colmap.find_model(folder):
        yield Sequence("COLMAP", name, partial(_colmap_frames, model), reach=_REACH)


def _colmap_frames(model: Path) -> list[Frame]:
    """With the images and maps that lie beside the model as they do in a result folder."""
    root = next((place for place in (model, *model.parents[:3]) if (place / "images").is_dir()), model)
    frames = []
    for name, camera, pose in sorted(colmap.read_model(model).images, key=lambda image: natural_order(image.name)):
        depth = root / layout.depth(name)
        read = partial(read_depth, depth) if depth.exists() else None
        frames.append(_upright(Frame(name, root / layout.image(name), pose, camera, read)))
    return frames


def transforms(path: Path, name: str) -> Iterator[Sequence]:
    path = path / layout.TRANSFORMS if path.is_dir() else path
    if path.suffix.lower() == ".json" and path.exists():
        yield Sequence("transforms.json", name, partial(_transforms_frames, path), reach=_REACH)


def _transforms_frames(path: Path) -> list[Frame]:
    frames = []
    for frame in sorted(nerfstudio.read_transforms(path)[:-1], key=lambda frame: natural_order(frame.name)):
        image = path.parent / frame.name.replace("\\", "/")
        image = image if image.suffix.lower() in PHOTO_SUFFIXES else Path(f"{image}.png")  # As Blender's sets have it.
        frames.append(_upright(Frame(frame.name, image, frame.world_from_camera, frame.camera)))
    if not frames:
        raise InputError(f'{path} lists no "frames", as a transforms.json would; for a result, name its folder')
    return frames


def _upright(frame: Frame) -> Frame:
    """Other tools describe a photo's pixels as they are stored, whatever its orientation tag says."""
    if not (frame.lens and frame.file and frame.file.exists()):
        return replace(frame, lens=None if callable(frame.lens) else frame.lens)
    with files.reading(f"the camera of {frame.file}"):
        photo = GivenCamera(frame.lens, frame.world_from_camera).apply(frame.photo)
    return replace(frame, lens=photo.camera, world_from_camera=photo.world_from_camera)


def tum_trajectory(path: Path, name: str) -> Iterator[Sequence]:
    if path.is_file():
        yield Sequence("TUM trajectory", name, partial(_tum_frames, path))


def _tum_frames(path: Path) -> list[Frame]:
    try:
        times, poses = files.read_trajectory(path)
    except InputError as error:
        raise InputError(f"{error}. It was taken for a TUM trajectory; for a result, name its folder") from error
    return [Frame("", world_from_camera=poses[row], time=float(times[row])) for row in times.argsort(kind="stable")]
