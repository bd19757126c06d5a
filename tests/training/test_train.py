import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

import equiview
from equiview import InputError, ReconstructionError
from equiview.cli.train import Preset
from equiview.pi3 import Ranks, load_network
from equiview.pi3.drafts import replacing
from equiview.training import RECIPES, Weights, loop, start
from equiview.training.conditioning import random_hints
from equiview.training.feed import Feed
from equiview.training.folder import RunFolder
from equiview.training.muon import _orthogonal
from equiview.training.sources import generated
from equiview.training.start import new_objective
from equiview.training.validation import scores
from tests.command import status
from tests.known_capture import known
from tests.pi3.pretend_gpu import GPU, PretendGpu
from tests.training.scenes import batch

TINY = RECIPES["tiny"]
ENDLESS = replace(TINY, fixed=False, reuse=2, steps=7, images=4, views=(2, 2), augment=1, confidence_from=0.5)


def run(*arguments):
    return status("train", *arguments)


def weights(folder):
    return load_file(folder / "model.safetensors")


def changed(before, after):
    """The parts of the network in which two checkpoints differ."""
    before, after = weights(before), weights(after)
    return {name.split(".")[0] for name in before if not torch.equal(before[name], after[name])}


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    assert run("--preset", "tiny", "-o", folder) == 0
    return folder


def test_tiny_fits_its_scenes(tiny):
    assert {file.name for file in tiny.iterdir()} == {
        "model.safetensors",
        "metrics.jsonl",
        "curves.png",
        "training.json",
    }
    assert len({file.stat().st_mode for file in tiny.iterdir()}) == 1
    records = [json.loads(line) for line in (tiny / "metrics.jsonl").read_text().splitlines()]
    assert (records[0]["step"], records[-1]["step"]) == (1, TINY.steps)
    assert records[-1]["loss"] < records[0]["loss"] / 4
    assert Image.open(tiny / "curves.png").format == "PNG"

    scenes = Feed(generated, TINY, Ranks())[0]
    before, after = (scores(new_objective(TINY, checkpoint), [scenes]) for checkpoint in (None, tiny))
    assert after["auc"] > 90 > 30 > before["auc"]
    assert after["depth_error"] < 0.05 < 0.2 < before["depth_error"]
    assert load_network(tiny, "cpu").config.pixels == 56 * 42


def die_in_step_six(folder):
    """Without any cleaning up, after a save at step 4 and in the middle of another."""
    learn, loop._LOG_EVERY, loop._SAVE_EVERY = loop.Run._learn, 1, 0

    def learn_or_die(self, step, done):
        self.next_save = 0 if done == 3 else float("inf")
        if done == 5:
            with replacing(self.folder.path / "state.safetensors"):
                os._exit(9)
        return learn(self, step, done)

    loop.Run._learn = learn_or_die
    equiview.train(ENDLESS, folder, device="cpu")


def test_a_killed_run_resumes_exactly(tmp_path, monkeypatch, caplog):
    code = "import sys, tests.training.test_train as t; t.die_in_step_six(sys.argv[1])"
    assert subprocess.run([sys.executable, "-c", code, tmp_path / "a"], cwd=Path(__file__).parents[2]).returncode == 9
    with (tmp_path / "a/metrics.jsonl").open("a") as file:
        file.write('{"step": 6, "lo')
    shutil.copytree(tmp_path / "a", tmp_path / "c", ignore=shutil.ignore_patterns("model.safetensors"))
    monkeypatch.setattr(loop, "_LOG_EVERY", 1)
    caplog.set_level("INFO", "equiview")
    resumed, unbroken = (equiview.train(ENDLESS, tmp_path / name, device="cpu") for name in "ab")
    assert "Resuming after step 4 of 7" in caplog.text
    assert [(line["step"], line["loss"]) for line in resumed] == [(line["step"], line["loss"]) for line in unbroken]
    assert not changed(tmp_path / "a", tmp_path / "b")
    assert {file.name for file in (tmp_path / "a").iterdir()} == {file.name for file in (tmp_path / "b").iterdir()}
    equiview.train(ENDLESS, tmp_path / "c", device="cpu")  # As if killed between the state and the first model.
    assert not changed(tmp_path / "c", tmp_path / "b")


def test_a_second_run_in_a_folder_is_refused_while_the_first_lasts(tmp_path, capsys):
    command = "--preset", "tiny", "-o", tmp_path, "--steps", 1
    with RunFolder(tmp_path, {}).locked():
        for options in ((), ("--overwrite",)):
            assert run(*command, *options) == 2
            assert "another run is at work" in capsys.readouterr().err
    assert run(*command) == 0


def test_fine_tuning_on_result_folders(tiny, tmp_path, capsys):
    scene = known().scene()
    depths = [view.resample(depth, 60, 42) for view, depth in zip(scene.views, known().depths, strict=True)]
    for name in "ab":
        views = [replace(view, depth=depth) for view, depth in zip(scene.views, depths, strict=True)]
        replace(scene, views=views).save(tmp_path / name)
    scene.save(tmp_path / "sparse")
    options = "--preset", "fine-tune", "--from", tiny, "--steps", 2, "--batch", 4

    assert run(*options, "--data", tmp_path / "a", tmp_path / "b", "-o", tmp_path / "tuned") == 0
    assert json.loads((tmp_path / "tuned/training.json").read_text())["data"] == [str(tmp_path / name) for name in "ab"]
    assert "decoder" in changed(tiny, tmp_path / "tuned")
    assert "encoder" not in changed(tiny, tmp_path / "tuned")
    assert run(*options, "--data", tmp_path / "sparse", "-o", tmp_path / "none") == 2
    assert "--sparse has no depth" in capsys.readouterr().err
    assert not (tmp_path / "none").exists()
    assert run(*options, "--data", tmp_path / "sparse", "-o", tmp_path / "tuned", "--overwrite") == 2
    assert "decoder" in changed(tiny, tmp_path / "tuned")


def test_the_confidence_stage_trains_nothing_else(tiny, tmp_path):
    records = equiview.train(replace(RECIPES["confidence"], validate_every=0), tmp_path, start=tiny, steps=2, batch=4)
    assert changed(tiny, tmp_path) == {"conf_decoder", "conf_head"}
    assert records[-1]["loss"] == records[-1]["confidence"]


def test_small_starts_from_dinov2_and_scores_unseen_scenes(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_HELD_OUT_SCENES", 1)
    monkeypatch.setattr(start, "_CALIBRATION_SCENES", 4)
    try:
        records = equiview.train(replace(RECIPES["small"], validate_every=2), tmp_path, steps=2, batch=4)
    except InputError as refusal:
        if "could not download" not in str(refusal):
            raise
        pytest.skip(str(refusal))
    assert 0.1 < records[-1]["depth_error"] < 1
    network = load_network(tmp_path, "cpu", "float32")
    assert network(batch().inputs).local_points.shape == (2, 4, 56, 84, 3)
    assert float(network.encode(batch().inputs).flatten(0, -2).std(0).median()) == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize("narrow", [None, 64])
def test_checkpointing_and_mixed_precision_keep_pi3x_gradients(narrow):
    config = replace(TINY.network, extended=True, decoder_width=narrow)
    recipe = replace(RECIPES["pi3x"], network=config, trains="all", weights=Weights(matching=1, placing=1))
    truth = replace(batch(2, 9, 28, 28), metric=torch.tensor([True, False]))

    def gradients(checkpointing, mixed):
        objective = new_objective(replace(recipe, checkpointing=checkpointing), mixed=mixed)
        terms = objective(truth, np.random.default_rng(0).spawn(2), 0)
        assert {term.dtype for term in terms.values()} == {torch.float32}
        sum(terms.values()).sum().backward()
        assert not [name for name, value in objective.named_parameters() if value.grad is None]
        return torch.cat([value.grad.flatten() for value in objective.parameters()])

    plain = gradients(False, False)
    torch.testing.assert_close(gradients(True, False), plain)
    assert torch.cosine_similarity(gradients(True, True), plain, 0) > 0.9


def test_a_step_leaves_no_tensor_on_the_cpu(monkeypatch):
    config = replace(TINY.network, extended=True, encoder_depth=1, decoder_depth=2)
    recipe = replace(RECIPES["pi3x"], network=config, trains="all", weights=Weights(matching=1, placing=1))
    objective, truth = new_objective(recipe).to(GPU), batch(2, 9, 28, 28)
    hints = random_hints(truth, np.random.default_rng(0).spawn(2))  # From values, which only the CPU has.
    monkeypatch.setattr("equiview.training.objective.random_hints", lambda *_: hints)
    with PretendGpu(monkeypatch):
        step = objective.encode(truth).of_views(torch.arange(9).repeat(2, 1))
        terms = objective(step, [], 0)
    assert {name for name, term in terms.items() if term.is_meta} == vars(recipe.weights).keys()


def test_muon_evens_out_singular_values():
    torch.manual_seed(0)
    u, _, vt = torch.linalg.svd(torch.randn(2, 16, 40), full_matrices=False)
    values = u.mT @ _orthogonal(u * torch.logspace(0, -2, 16) @ vt) @ vt.mT
    torch.testing.assert_close(values, torch.eye(16).expand(2, -1, -1), atol=0.35, rtol=0)


def test_a_run_that_diverges_says_so(tmp_path):
    with pytest.raises(ReconstructionError, match="not finite"):
        equiview.train("tiny", tmp_path, steps=5, learning_rate=1e30)


def test_no_file_is_lost(tiny, tmp_path, capsys):
    model = (tiny / "model.safetensors").read_bytes()
    assert run("--preset", "tiny", "-o", tiny) == 0
    assert "already finished" in capsys.readouterr().err
    assert run("--preset", "tiny", "-o", tiny, "--steps", 3) == 2
    assert "differs in steps (150 there)" in capsys.readouterr().err
    assert run("--preset", "tiny", "-o", tiny, "--from", tiny / "model.safetensors", "--overwrite") == 2
    assert run("--preset", "tiny", "-o", tiny, "--from", tmp_path / "missing", "--overwrite") == 2
    assert (tiny / "model.safetensors").read_bytes() == model

    (tmp_path / "model.safetensors").write_text("mine")
    assert run("--preset", "tiny", "-o", tmp_path, "--overwrite") == 2
    (tmp_path / "model.safetensors").rename(tmp_path / "notes.txt")
    for steps in (1, 2):
        assert run("--preset", "tiny", "-o", tmp_path, "--overwrite", "--steps", steps) == 0
    assert (tmp_path / "notes.txt").read_text() == "mine"

    (tmp_path / "metrics.jsonl").unlink()
    assert run("--preset", "tiny", "-o", tmp_path, "--steps", 2) == 2
    assert "no state.safetensors" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--preset", "tiny", "--steps", 0), "steps"),
        (("--preset", "tiny", "--batch", 10**9), "100,000"),
        (("--preset", "tiny", "--learning-rate", "nan"), "learning rate"),
        (("--preset", "tiny", "--data", "nowhere"), "does not exist"),
        (("--preset", "tiny", "photos"), "put --data before"),
        (("--preset", "high-resolution"), "--from"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(options, cause, tmp_path, capsys):
    assert run(*options, "-o", tmp_path / "run") == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_the_command_knows_every_preset():
    assert set(get_args(Preset)) == set(RECIPES)
