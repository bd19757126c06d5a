import pytest
import torch
from torch import nn

from equiview import InputError
from equiview.pi3 import attention, hardware, load_network, save_network
from equiview.pi3.hardware import choose_device, cpu_has
from equiview.pi3.inference import Runtime
from equiview.pi3.int8 import Int8Linear
from tests.pi3.pretend_gpu import GPU, PretendGpu
from tests.pi3.stand_in import difference, error, random_input, tiny_network

ORDER = [2, 0, 3, 1]
GPUS = [
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")),
    pytest.param("mps", marks=pytest.mark.skipif(not torch.backends.mps.is_available(), reason="needs Apple's MPS")),
]


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return save_network(tiny_network(), tmp_path_factory.mktemp("tiny"))


@pytest.mark.parametrize("device", ["cpu", *GPUS])
@pytest.mark.parametrize(("precision", "limit"), [("float32", 2e-3), ("bfloat16", 3e-2), ("fast", 1e-1)])
def test_every_precision_is_close_to_the_cpus_and_order_free(checkpoint, device, precision, limit, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    network, inputs = load_network(checkpoint, device, precision), random_input()
    found = network(**inputs)
    assert difference(found, tiny_network().requires_grad_(False)(**inputs)) < limit
    assert difference(network(**{name: values[:, ORDER] for name, values in inputs.items()}), found, ORDER) < 5e-5


def test_fast_also_runs_where_the_cpu_has_bfloat16(monkeypatch):
    monkeypatch.setattr(attention, "cpu_has", lambda feature: feature == "avx512_bf16")
    inputs, plain = random_input(), tiny_network().requires_grad_(False)
    network = Runtime(torch.device("cpu"), torch.bfloat16, fast=True, compiled=False).prepare(tiny_network())
    assert 0 < difference(network(**inputs), plain(**inputs)) < 1e-1


def test_a_pass_leaves_no_tensor_on_the_cpu(monkeypatch):
    inputs, network = random_input(), Runtime(GPU, torch.bfloat16, True, False).prepare(tiny_network())
    left = {name.split(".")[0] for name, tensor in network.state_dict().items() if not tensor.is_meta}
    assert left == {"depth_encoder", "pose_inject_blk"}  # Until they are used.
    with PretendGpu(monkeypatch):
        found = network(**inputs)
    assert {(part.device, part.dtype) for part in vars(found).values()} == {(GPU, torch.float32)}


def test_blocks_compile_without_a_break(checkpoint, monkeypatch):
    graphs, compile_with = [], torch.compile

    def record(graph, _):
        graphs.append(graph)
        return graph

    monkeypatch.setattr(torch, "compile", lambda function: compile_with(function, backend=record, fullgraph=True))
    network, inputs = load_network(checkpoint, "cpu", "float32", compiled=True), random_input()
    assert difference(network(**inputs), load_network(checkpoint, "cpu", "float32")(**inputs)) < 5e-5
    assert 0 < len(graphs) <= 10  # Two for each kind of block, not for each of the twelve blocks.


@pytest.mark.skipif(not cpu_has("avx2"), reason="needs an x86 processor")
def test_int8_survives_huge_channels_and_empty_tokens():
    torch.manual_seed(0)
    linear, x = nn.Linear(256, 96).requires_grad_(False), torch.randn(2, 300, 256)
    x[..., 7] *= 40
    x[0, 0], linear.weight[:, 7] = 0, 0
    assert error(Int8Linear(linear)(x), linear(x)) < 0.06  # Without mixing, steps of 40/127 would leave 0.09.


@pytest.mark.parametrize(("feature", "dtype"), [("avx2", torch.float32), ("avx512_bf16", torch.bfloat16)])
def test_auto_follows_the_hardware(feature, dtype, monkeypatch):
    monkeypatch.setattr(hardware, "cpu_has", lambda *features: feature in features)
    runtime = Runtime.choose(torch.device("cpu"), "auto")
    assert (runtime.dtype, runtime.fast) == (dtype, False)


def test_each_rank_gets_its_own_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setenv("LOCAL_RANK", "1")
    assert [str(choose_device(name)) for name in ("auto", "cuda", "cuda:0", "cpu")] == [
        "cuda:1",
        "cuda:1",
        "cuda:0",
        "cpu",
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"device": "gpu"}, "unknown device"), ({"device": "cuda:99"}, "no device"), ({"precision": "half"}, "float32")],
)
def test_bad_options_are_refused_before_any_download(options, message):
    with pytest.raises(InputError, match=message):
        load_network("pi3", **options)
