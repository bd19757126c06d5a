"""The files that the manual's examples name, generated small."""

from dataclasses import replace

import numpy as np
from PIL import Image

import equiview
from equiview import Camera
from equiview.formats.table import write_table
from tests.embedding.views import views
from tests.known_capture import known, write_video


def _shoot():
    return known(Camera.centred(320, 240, 300), 5, 50)


def _photos(path):
    _shoot().write(path)


def _clip(path):
    write_video(path, _shoot().images)


def _masks(path):
    path.mkdir()
    Image.fromarray(_shoot().depths[0] > 0).save(path / "view0.png")


def _depths(path):
    path.mkdir()
    np.save(path / "view0.npy", _shoot().depths[0])


def _truth(path):
    scene = _shoot().scene([replace(photo, name=f"view{n}.jpg") for n, photo in enumerate(_shoot().photos())])
    dense = [replace(view, depth=depth) for view, depth in zip(scene.views, _shoot().depths, strict=True)]
    replace(scene, views=dense).save(path)


def _cameras(path):
    _truth(path.with_name("posed"))
    (path.with_name("posed") / "sparse/0").rename(path)


def _result(path):
    equiview.reconstruct(_shoot().write(path.with_name("originals")), depth_pixels=20_000).save(path)


def _tracks(path):
    tracks = views(points=40).tracks()
    write_table(path, ["view", "point", "x", "y"], [tracks.view.astype(str), tracks.point.astype(str)], tracks.xy)


def _distances(path):
    np.savez(path, distances=views(points=40).distances())


def _shape(path):
    equiview.embed(views(points=40).tracks()).save(path)


def _weights(path):
    from equiview.pi3 import save_network
    from tests.pi3.stand_in import tiny_network

    save_network(tiny_network(), path)


INPUTS = {
    "photos": _photos,
    "clip.mp4": _clip,
    "masks": _masks,
    "depths": _depths,
    "cameras": _cameras,
    "truth": _truth,
    "out": _result,
    "tracks.csv": _tracks,
    "distances.npz": _distances,
    "shape": _shape,
    "weights": _weights,
}
