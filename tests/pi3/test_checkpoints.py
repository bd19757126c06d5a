import os
import subprocess
import sys
from pathlib import Path

import huggingface_hub
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from equiview import InputError
from equiview.pi3 import PRESETS, load_dinov2, load_network, load_trainable, save_network
from equiview.pi3.weights import WeightFile
from tests.pi3.stand_in import difference, random_input, tiny_network


@pytest.fixture
def checkpoint(tmp_path):
    return save_network(tiny_network(extended=False), tmp_path / "run")


def rewrite(path, change, metadata=None):
    tensors = {name: tensor.clone() for name, tensor in load_file(path).items()}
    with safe_open(path, "pt") as file:
        metadata = metadata or file.metadata()
    change(tensors)
    save_file(tensors, path.with_name("changed.safetensors"), metadata)
    return path.with_name("changed.safetensors")


def test_a_folder_or_a_file_gives_the_saved_network_again_and_again(checkpoint):
    images = random_input()["images"]
    expected = tiny_network(extended=False).requires_grad_(False)(images)
    networks = [load_network(model, "cpu", "float32") for model in (checkpoint, str(checkpoint.parent))]
    save_network(tiny_network(extended=True), checkpoint.parent)
    assert all(difference(network(images), expected) < 1e-6 for network in networks * 2)


def test_changed_weights_stay_changed_and_the_file_does_not(checkpoint):
    network, before = load_network(checkpoint, "cpu", "float32"), checkpoint.read_bytes()
    network.decoder[0].mlp.fc1.weight.zero_()
    network(random_input()["images"])
    assert not network.decoder[0].mlp.fc1.weight.any()
    assert checkpoint.read_bytes() == before


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_a_checkpoint_follows_the_umask(tmp_path):
    before = os.umask(0o027)
    try:
        assert save_network(tiny_network(extended=False), tmp_path).stat().st_mode & 0o777 == 0o640
    finally:
        os.umask(before)


def test_a_save_that_fails_leaves_the_earlier_checkpoint_and_nothing_else(checkpoint, monkeypatch):
    def fill_the_disk(_, path, __):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    network, before = load_trainable(checkpoint), checkpoint.read_bytes()
    monkeypatch.setattr("equiview.pi3.checkpoints.save_file", fill_the_disk)
    with pytest.raises(InputError, match="No space left"):
        save_network(network, checkpoint.parent)
    with pytest.raises(InputError, match="load_trainable"):
        save_network(load_network(checkpoint, "cpu", "fast"), checkpoint.parent)
    assert list(checkpoint.parent.iterdir()) == [checkpoint]
    assert checkpoint.read_bytes() == before


def test_a_checkpoint_can_be_trained_on(checkpoint):
    network = load_trainable(checkpoint)
    network(random_input()["images"]).points.mean().backward()
    assert network.encoder.blocks[0].attn.qkv.weight.grad.any()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_released_weights_leave_memory_and_come_back(tmp_path):
    def resident_megabytes():
        return int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / 1e6

    save_file({"big": torch.ones(10_000_000)}, tmp_path / "big.safetensors")
    weights = WeightFile(tmp_path / "big.safetensors")
    big = weights["big"]
    assert big.min() == 1
    used = resident_megabytes()
    weights.release([big])
    assert resident_megabytes() < used - 30
    assert big.min() == 1


def test_half_precision_files_load(checkpoint):
    half = rewrite(checkpoint, lambda tensors: tensors.update({name: t.half() for name, t in tensors.items()}))
    found, expected = (load_network(path, "cpu", "float32")(random_input()["images"]) for path in (half, checkpoint))
    assert difference(found, expected) < 1e-2


def test_unexpected_tensors_are_reported(checkpoint, caplog):
    load_network(rewrite(checkpoint, lambda tensors: tensors.update(omega=torch.ones(1, dtype=torch.int64))), "cpu")
    assert "does not use: omega" in caplog.text


@pytest.mark.parametrize(
    ("change", "metadata", "message"),
    [
        (lambda tensors: tensors.pop("register_token"), None, "lacks 1 of .*: register_token"),
        (lambda tensors: tensors.update(register_token=torch.ones(3)), None, r"`register_token` has the shape \(3,\)"),
        (lambda tensors: tensors.update(register_token=torch.ones(3).int()), None, "not an array of floats"),
        (len, {"equiview.config": '{"colour": 1}'}, "configuration"),
        (len, {"equiview.config": '{"decoder_depth": 1000000}'}, "fewer tensors"),
        (len, {"format": "pt"}, "of the network's 1210 tensors"),
    ],
)
def test_wrong_contents_are_named(checkpoint, change, metadata, message):
    with pytest.raises(InputError, match=message):
        load_network(rewrite(checkpoint, change, metadata), "cpu")


def test_pickles_cut_files_and_wrong_paths_are_refused(checkpoint, tmp_path):
    torch.save({"a": torch.ones(1)}, tmp_path / "model.pt")
    (tmp_path / "cut").write_bytes(checkpoint.read_bytes()[:-100])
    refusals = {"model.pt": "Pickled", "cut": "not a whole", "pi4": "neither pi3 nor pi3x", "": "holds no model"}
    for name, message in refusals.items():
        with pytest.raises(InputError, match=message):
            load_network(tmp_path / name, "cpu")


def test_size_and_licence_come_before_a_download_and_not_again(checkpoint, monkeypatch, caplog):
    cache = {}

    def download(repository, file):
        assert "5.4 GB" in caplog.text and "non-commercial" in caplog.text
        return cache.setdefault((repository, file), str(checkpoint))

    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *key: cache.get(key))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    load_network("pi3x", "cpu")
    load_network("pi3x", "cpu")
    assert list(cache) == [("yyfz233/Pi3X", "model.safetensors")]
    assert len(caplog.records) == 1


def test_a_failed_download_says_what_to_do(monkeypatch):
    def download(*_):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    with pytest.raises(InputError, match=r"yyfz233/Pi3/resolve/main/model\.safetensors on another machine"):
        load_network("pi3", "cpu")
    with pytest.raises(InputError, match="hf download facebook/dinov2-with-registers-small"):
        load_dinov2(PRESETS["small"])


def test_a_missing_pytorch_says_what_to_install():
    code = "import sys; sys.modules['torch'] = None; import equiview; equiview.pi3"
    failure = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert "InputError: the networks need torch: run `pip install" in failure
