import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch

from equiview.pi3 import Ranks, load_network, save_network
from equiview.pi3.memory import views_that_fit
from equiview.pi3.predict import predict
from tests.pi3.stand_in import difference, error, random_input, tiny_network


def compare_with_one_device(folder, rank):
    """As under torchrun, except that the ranks meet in a file and not at a port."""
    os.environ |= {"TORCHELASTIC_RUN_ID": "test", "RANK": str(rank), "WORLD_SIZE": "2"}
    meeting = {"init_method": Path(folder, "store").as_uri(), "rank": rank, "world_size": 2}
    torch.distributed.init_process_group = partial(torch.distributed.init_process_group, **meeting)
    ranks = Ranks.join(torch.device("cpu"))
    assert ranks == Ranks(rank, 2)
    on_one_rank = torch.tensor([[False, False, False, True, True]])
    cases = [
        random_input(views=4, scenes=2),
        random_input(views=5) | {"pose_mask": on_one_rank, "depth_mask": on_one_rank, "ray_mask": ~on_one_rank},
        random_input(views=1),
    ]
    network, encoded = load_network(folder, "cpu", "float32"), []
    network.encoder.register_forward_pre_hook(lambda _, inputs: encoded.append(inputs[0].shape[1]))
    for network.sample_keys in (False, True):
        for inputs in cases:
            split, whole = network(**inputs, ranks=ranks), network(**inputs)
            assert difference(split, whole) < 5e-5
            assert error(split.metric, whole.metric) < 5e-5
    assert encoded[:6] == [2, 4, 2 + rank, 5, 1, 1]

    narrow, inputs = load_network(folder, "cpu", "bfloat16"), cases[1]
    assert difference(narrow(**inputs, ranks=ranks), narrow(**inputs)) < 1e-2

    encoded.clear()
    images = (255 * inputs["images"][0].permute(0, 2, 3, 1)).byte().numpy()
    (whole,) = predict(network, np.arange(5)[None], images.__getitem__, lambda _: {})
    assert len(whole.local_points) == 5
    assert encoded == [2 + rank]

    encoded.clear()
    windows, decoded = np.array([[0, 1, 2], [1, 2, 3], [2, 3, 4]]), []
    network.camera_head.register_forward_pre_hook(lambda _, inputs: decoded.append(inputs[0].shape[1]))
    outputs = list(predict(network, windows, images.__getitem__, lambda _: {}))
    assert (encoded, decoded) == ([2, 1], [3, 3])  # In the second turn, one rank repeats the other's work.
    for window, output in zip(windows, outputs, strict=True):
        alone = network(torch.from_numpy(images[window]).permute(0, 3, 1, 2)[None] / 255)
        assert error(torch.from_numpy(output.local_points), alone.local_points[0]) < 5e-5
    assert views_that_fit(network, 10_000) > 100


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_two_ranks_give_the_result_of_one(tmp_path):
    save_network(tiny_network(), tmp_path)
    code = "import sys, tests.pi3.test_ranks as t; t.compare_with_one_device(sys.argv[1], int(sys.argv[2]))"
    options = {
        "env": os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"},
        "cwd": Path(__file__).parents[2],
    }
    workers = [subprocess.Popen([sys.executable, "-c", code, tmp_path, rank], **options) for rank in "01"]
    try:
        assert [worker.wait(180) for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()


@pytest.mark.parametrize(("views", "count"), [(7, 3), (8, 4), (2, 5)])
def test_shares_cover_the_views_and_none_is_empty(views, count):
    shares = [range(views)[Ranks(rank, count).share(views)] for rank in range(count)]
    assert all(shares)
    assert {view for share in shares for view in share} == set(range(views))
    assert sum(map(len, shares)) == max(views, count)
