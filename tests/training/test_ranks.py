import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import equiview
from equiview.training import RECIPES, Weights
from equiview.training.start import new_objective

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
    """As under torchrun, except that the ranks meet in a file and not at a port."""
    store, rank = Path(folder, "store").as_uri(), int(os.environ["RANK"])
    torch.distributed.init_process_group("gloo", init_method=store, rank=rank, world_size=2)
    train_all(Path(folder, "two"))
    torch.distributed.destroy_process_group()


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_two_ranks_reach_the_weights_of_one(tmp_path):
    code = "import sys, tests.training.test_ranks as t; t.train_as_rank(sys.argv[1])"
    shared = {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1", "WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2"}
    workers = [
        subprocess.Popen(
            [sys.executable, "-c", code, tmp_path],
            env=os.environ | shared | {"RANK": rank, "LOCAL_RANK": rank},
            cwd=Path(__file__).parents[2],
        )
        for rank in "01"
    ]
    try:
        assert [worker.wait(220) for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()

    for name, records in train_all(tmp_path / "one").items():
        one, two = (load_file(tmp_path / ranks / name / "model.safetensors") for ranks in ("one", "two"))
        first = new_objective(CASES[name]).network.state_dict()
        assert max((one[key] - first[key]).abs().max() for key in one) > 1e-4
        apart = torch.cat([(one[key] - two[key]).abs().flatten() for key in one]) > 1e-5
        # Rounding tips some of the many ReLUs in Pi3X's heads, and Adam makes a step of that for a few weights.
        assert apart.float().mean() <= (1e-4 if name == "pi3x" else 0)
        logged = equiview.train(CASES[name], tmp_path / "two" / name, batch=9)
        assert [record["loss"] for record in logged] == pytest.approx([record["loss"] for record in records], 1e-4)
