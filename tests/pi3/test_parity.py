"""The full-size networks against outputs of the authors' code, through a safetensors file and the public loader."""

import numpy as np
import pytest
import torch

from equiview.pi3 import PRESETS, Network, attention, load_network
from tests.pi3.stand_in import difference, error, generator, manifest, write_full_size
from tests.shared_data import shared

CASES = {
    "pi3": ["pi3", "pi3_wide"],
    "pi3x": ["pi3x_none", "pi3x_intrinsics", "pi3x_depth", "pi3x_poses", "pi3x_all", "pi3x_partial"],
}


@pytest.fixture(scope="module", params=CASES)
def checkpoint(request, tmp_path_factory):
    """One file at a time, since they take 3.8 and 5.4 GB."""
    path = tmp_path_factory.mktemp("weights") / f"{request.param}.safetensors"
    try:
        yield write_full_size(request.param, path)
    finally:
        path.unlink(missing_ok=True)


def errors(network, case):
    inputs = {name: torch.from_numpy(values) for name, values in generator().inputs(case).items()}
    found = network(**inputs, **({"pose_scale": "first_view"} if case == "pi3x_poses" else {}))
    ours = {
        "local_points": found.local_points,
        "conf": found.confidence_logits[..., None],
        "camera_poses": found.world_from_camera,
        "points": found.points[:, :, ::3, ::3],
    }
    if case in CASES["pi3x"]:
        ours |= {"rays": found.rays[:, :, ::3, ::3], "metric": found.metric}
    with np.load(shared(f"pi3/{case}.npz")) as expected:
        return {name: error(values, expected[name]) for name, values in ours.items()}


@pytest.mark.parametrize("model", CASES)
def test_names_and_shapes_are_the_official_ones(model):
    with torch.device("meta"):
        tensors = Network(PRESETS[model]).state_dict()
    assert {name: tuple(tensor.shape) for name, tensor in tensors.items()} == manifest(model)


def test_float32_matches_in_every_case(checkpoint):
    network = load_network(checkpoint, device="cpu", precision="float32")
    found = {case: errors(network, case) for case in CASES[checkpoint.stem]}
    assert all(value < 5e-5 for case in found.values() for value in case.values()), found


def test_bfloat16_stays_close(checkpoint, monkeypatch):
    """Pi3 takes the tiled attention and Pi3X the fused one, whatever this processor would choose."""
    monkeypatch.setattr(attention, "cpu_has", lambda feature: (checkpoint.stem, feature) == ("pi3", "avx512_bf16"))
    case = {"pi3": "pi3", "pi3x": "pi3x_all"}[checkpoint.stem]
    found = errors(load_network(checkpoint, device="cpu", precision="bfloat16"), case)
    assert all(value < (1e-1 if name in ("points", "camera_poses") else 3e-2) for name, value in found.items()), found


def test_shuffled_views_give_the_shuffled_result(checkpoint):
    network, order = load_network(checkpoint, device="cpu", precision="float32"), [2, 0, 1]
    inputs = generator().inputs({"pi3": "pi3", "pi3x": "pi3x_partial"}[checkpoint.stem])
    shuffled = network(**{name: values[:, order] for name, values in inputs.items()})
    assert difference(shuffled, network(**inputs), order) < 5e-5
