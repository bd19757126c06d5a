import pytest
import torch
from torch import nn

from equiview import InputError
from equiview.pi3 import PRESETS, Config, Network, chunks
from tests.pi3.stand_in import OUTPUTS, difference, error, random_input, tiny_network

ORDER = [2, 0, 3, 1]


@pytest.fixture(scope="module")
def network():
    return tiny_network().requires_grad_(False)


def pick(inputs, *names):
    return {name: inputs[name] for name in ("images", *names)}


def mask(*flags):
    return torch.tensor([flags], dtype=torch.bool)


@pytest.mark.parametrize("hints", [(), ("intrinsics",), ("depths",), ("poses",), ("intrinsics", "depths", "poses")])
@pytest.mark.parametrize("partial", [False, True])
def test_shuffling_the_views_shuffles_the_result(network, hints, partial):
    inputs = pick(random_input(), *hints)
    if partial:
        masks = {"intrinsics": "ray_mask", "depths": "depth_mask", "poses": "pose_mask"}
        inputs |= {masks[hint]: mask(0, 1, 1, 1).roll(shift) for shift, hint in enumerate(hints)}
    straight, shuffled = network(**inputs), network(**{name: values[:, ORDER] for name, values in inputs.items()})
    assert difference(shuffled, straight, ORDER) < 5e-5
    assert error(shuffled.metric, straight.metric) < 5e-5
    if hints:
        assert difference(straight, network(inputs["images"])) > 1e-3


def test_the_authors_pose_scale_depends_on_order(network):
    inputs = pick(random_input(), "poses")
    shuffled = network(**{name: values[:, ORDER] for name, values in inputs.items()}, pose_scale="first_view")
    assert difference(shuffled, network(**inputs, pose_scale="first_view"), ORDER) > 1e-4


def test_hints_have_no_frame_and_no_unit(network):
    inputs = pick(random_input(), "depths", "poses")
    poses = inputs["poses"][0, 0].double() @ inputs["poses"].double()
    poses[..., :3, 3] = 7 * poses[..., :3, 3] + 1e6
    assert difference(network(inputs["images"], depths=7 * inputs["depths"], poses=poses), network(**inputs)) < 5e-5


def test_what_is_masked_out_has_no_effect(network):
    inputs = pick(random_input(), "intrinsics", "poses") | {"ray_mask": mask(0, 1, 1, 0), "pose_mask": mask(0, 1, 1, 1)}
    expected = network(**inputs)
    inputs["poses"][:, 0] = inputs["intrinsics"][:, 3] = torch.nan
    assert difference(network(**inputs), expected) == 0


def test_a_lone_pose_is_ignored_and_the_callers_mask_is_kept(network):
    inputs, lone = pick(random_input(), "poses"), mask(0, 1, 0, 0)
    assert difference(network(**inputs, pose_mask=lone), network(inputs["images"])) == 0
    assert lone.sum() == 1


def test_the_jitter_of_a_still_camera_is_not_blown_up(network):
    inputs = pick(random_input(), "poses")
    inputs["poses"][..., :3, 3] *= 1e-5
    jittering = network(**inputs)
    inputs["poses"][..., :3, 3] = 0
    assert difference(jittering, network(**inputs)) < 1e-4


def test_rays_can_stand_for_intrinsics(network):
    inputs = pick(random_input(), "intrinsics")
    y, x = torch.meshgrid(torch.arange(42) + 0.5, torch.arange(56) + 0.5, indexing="ij")
    rays = torch.stack([x, y, torch.ones_like(x)], -1) @ inputs["intrinsics"].inverse().mT[:, :, None]
    assert difference(network(inputs["images"], rays=3 * rays), network(**inputs)) < 5e-5


@pytest.mark.parametrize("sample_keys", [False, True])
def test_scenes_of_a_batch_do_not_interact(network, sample_keys, monkeypatch):
    monkeypatch.setattr(network, "sample_keys", sample_keys)
    inputs = random_input(scenes=2) | {"pose_mask": torch.cat([mask(1, 1, 0, 1), mask(0, 1, 1, 0)])}
    both = network(**inputs)
    for scene in range(2):
        alone = network(**{name: values[scene, None] for name, values in inputs.items()})
        assert all(error(getattr(both, name)[scene], getattr(alone, name)[0]) < 5e-5 for name in OUTPUTS)


@pytest.mark.parametrize("tokens", [1, 110])
def test_chunks_change_nothing(network, tokens, monkeypatch):
    inputs = random_input(scenes=2)
    whole = network(**inputs)
    monkeypatch.setattr(chunks, "_TOKENS_ELSEWHERE", tokens)
    assert difference(network(**inputs), whole) < 5e-5


def test_views_are_encoded_once_for_any_subset(network):
    inputs = random_input()
    tokens = network.encode(inputs["images"])
    before, subset = tokens.clone(), {name: values[:, 1:] for name, values in inputs.items()}
    expected = network(**subset)
    del subset["images"]
    assert difference(network.decode(tokens[:, 1:], **subset), expected) < 5e-5
    assert torch.equal(tokens, before)


def test_poses_are_rigid_and_depth_is_clamped():
    network = tiny_network().requires_grad_(False)
    network.point_head.output_block[1][2].bias.fill_(100)
    found = network(random_input()["images"])
    rotations = found.world_from_camera[0, :, :3, :3]
    torch.testing.assert_close(rotations @ rotations.mT, torch.eye(3).expand(4, 3, 3))
    torch.testing.assert_close(rotations.det(), torch.ones(4))
    torch.testing.assert_close((found.local_points[..., 2] / found.metric).log(), torch.full((1, 4, 42, 56), 15.0))


def test_norms_have_the_checkpoints_epsilons(network):
    """The parity vectors are too coarse to tell."""
    for name, module in network.named_modules():
        if isinstance(module, nn.LayerNorm | nn.GroupNorm):
            wide = isinstance(module, nn.GroupNorm) or name.endswith(("q_norm", "k_norm"))
            assert module.eps == (1e-5 if wide else 1e-6), name


def test_the_position_grid_is_unchanged_at_its_own_size(network):
    torch.testing.assert_close(network.encoder._position_grid(37, 37), network.encoder.pos_embed[:, 1:])


@pytest.mark.parametrize(("extended", "autocast"), [(False, False), (True, False), (True, True)])
def test_every_parameter_gets_a_gradient(extended, autocast):
    network, inputs = tiny_network(extended), random_input(views=2, scenes=2, height=28, width=28)
    with torch.autocast("cpu", enabled=autocast):
        found = network(**inputs) if extended else network(inputs["images"])
    assert all(getattr(found, name).dtype == torch.float32 for name in OUTPUTS)
    (found.points.square().mean() + found.confidence_logits.square().mean()).backward()
    idle = [name for name, p in network.named_parameters() if not (p.grad.isfinite().all() and p.grad.any())]
    assert not [name for name in idle if not name.endswith(("k_proj.bias", "k_norm.bias"))]


def test_a_tiny_network_learns():
    torch.manual_seed(0)
    network, images = Network(PRESETS["tiny"]), random_input(views=2)["images"]
    optimiser, losses = torch.optim.Adam(network.parameters(), 1e-3), []
    for _ in range(15):
        losses.append((network(images).local_points[..., 2] - torch.tensor([2, 3.0])[:, None, None]).abs().mean())
        optimiser.zero_grad()
        losses[-1].backward()
        optimiser.step()
    assert min(losses) < losses[0] / 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"images": torch.zeros(4, 3, 42, 56)}, r"\(B, N, 3, H, W\)"),
        ({"images": torch.zeros(1, 4, 3, 40, 56)}, "multiples of 14"),
        ({"images": torch.zeros(1, 4, 3, 42, 56, dtype=torch.uint8)}, r"floats in \[0, 1\]"),
        ({"depths": torch.ones(1, 4, 21, 28)}, "`depths` must have the shape"),
        ({"depth_mask": mask(1, 1)}, "mask of `depths`"),
        ({"poses": None, "pose_mask": mask(1, 1, 0, 0)}, "none were given"),
        ({"poses": torch.diag(torch.tensor([2, 2, 2, 1.0])).expand(1, 4, 4, 4)}, "rigid"),
        ({"intrinsics": torch.zeros(1, 4, 3, 3)}, "positive focal"),
        ({"intrinsics": torch.full((1, 4, 3, 3), torch.nan)}, "finite"),
        ({"pose_scale": "first"}, "pairwise"),
        ({"depth": None}, "unknown condition 'depth'"),
    ],
)
def test_bad_input_is_named(network, change, message):
    with pytest.raises(InputError, match=message):
        network(**random_input() | change)


def test_pi3_refuses_hints_instead_of_ignoring_them():
    with pytest.raises(InputError, match="only Pi3X"):
        tiny_network(extended=False)(**random_input())


def test_impossible_sizes_are_refused():
    with pytest.raises(InputError, match="even"):
        Config(decoder_depth=3)
