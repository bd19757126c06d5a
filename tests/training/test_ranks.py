import os
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import equiview
from equiview.training import RECIPES, Weights
from equiview.training.folder import RunFolder
from equiview.training.start import new_objective
from tests.command import status

TINY = replace(RECIPES["tiny"], steps=4, fixed=False, augment=1, reuse=2, views=(2, 3))
CASES = {
    "quick": TINY,
    # The authors' optimiser, with parts of the network that only some ranks' hints use.
    "pi3x": replace(
        TINY,
        network=replace(TINY.network, extended=True),
        weights=Weights(),
        huber=0.1,
        quick=False,
        learning_rate=5e-5,
        warm_up=0,
        checkpointing=True,
    ),
}


def train_all(folder):
    """Nine images make three scenes or four, so the ranks' shares are not always equal."""
    return {
        name: equiview.train(recipe, Path(folder, name), batch=9, device="cpu", precision="float32")
        for name, recipe in CASES.items()
    }


def train_as_rank(folder):
    meeting = {"init_method": Path(folder, "store").as_uri(), "rank": int(os.environ["RANK"]), "world_size": 2}
    torch.distributed.init_process_group = partial(torch.distributed.init_process_group, **meeting)
    train_all(Path(folder, "two"))
    command = "train", "--preset", "tiny", "--steps", 1, "--batch", 6, "--device", "cpu", "-o"
    assert [status(*command, Path(folder, name)) for name in ("taken", "free")] == [2, 0]


def launch(folder):
    """What two ranks print under torchrun. They and their launcher meet in files, so that no port is open to others."""
    meeting = "--rdzv-backend=c10d", "--rdzv-conf=store_type=file", f"--rdzv-endpoint={folder / 'rendezvous'}"
    launcher = "-m", "torch.distributed.run", "--nproc-per-node=2", "--local-addr=127.0.0.1", *meeting
    settings = {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1", "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1"}
    with subprocess.Popen(
        [sys.executable, *launcher, "-m", "tests.training.test_ranks", folder],
        env=os.environ | settings,
        cwd=Path(__file__).parents[2],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        try:
            printed, _ = process.communicate(timeout=220)
        finally:
            process.terminate()  # Unlike a kill, this reaches the ranks.
    assert process.returncode == 0, printed
    return printed


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_two_ranks_under_torchrun_act_as_one(tmp_path):
    with RunFolder(tmp_path / "taken", {}).locked():
        printed = launch(tmp_path)
    assert [printed.count(line) for line in ("another run is at work", "Training on CPU", "Trained to")] == [1, 1, 1]

    for name, records in train_all(tmp_path / "one").items():
        one, two = (load_file(tmp_path / ranks / name / "model.safetensors") for ranks in ("one", "two"))
        first = new_objective(CASES[name]).network.state_dict()
        assert max((one[key] - first[key]).abs().max() for key in one) > 1e-4
        apart = torch.cat([(one[key] - two[key]).abs().flatten() for key in one]) > 1e-5
        # Rounding tips some of the many ReLUs in Pi3X's heads, and Adam makes a step of that for a few weights.
        assert apart.float().mean() <= (1e-4 if name == "pi3x" else 0)
        logged = equiview.train(CASES[name], tmp_path / "two" / name, batch=9, device="cpu")
        assert [record["loss"] for record in logged] == pytest.approx([record["loss"] for record in records], 1e-4)


if __name__ == "__main__":
    train_as_rank(sys.argv[1])
