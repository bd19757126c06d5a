"""Speed and memory of a full-size pass at 378×672, and what lower precision costs on real weights.

    python benchmarks/network.py speed --views 4 8 --precision auto fast --baseline PLAIN_PI3.PY
    python benchmarks/network.py drift PHOTO...

`speed` uses random weights unless it is given `--model`. The baseline is a script with a `Block` of Pi3's shapes in
stock PyTorch and a `seconds(views, device, float32)` that times 75 of them. `drift` downloads DINOv2-large (1.2 GB).
"""

import argparse
import multiprocessing
import resource
import runpy
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from equiview import pi3
from equiview.pi3 import attention
from equiview.pi3.inference import Runtime

HEIGHT, WIDTH = 378, 672


def in_own_process(function, *arguments):
    """So that each measurement has its own peak memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def write_random_weights(preset: str, folder: str) -> Path:
    return pi3.save_network(pi3.Network(pi3.PRESETS[preset]), folder)


def time_ours(options: argparse.Namespace, views: int, precision: str) -> tuple[float, str]:
    start = time.perf_counter()
    network = pi3.load_network(options.model, options.device, precision, compiled=options.compiled)
    loading, images = time.perf_counter() - start, torch.rand(1, views, 3, HEIGHT, WIDTH)
    if options.device != "cpu" or options.compiled:
        network(images).world_from_camera.cpu()
    start = time.perf_counter()
    network(images).world_from_camera.cpu()
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    if network.device.type == "cuda":
        peak = torch.cuda.max_memory_allocated()
    return seconds, f"{views / seconds:.3g} frames/s, peak {peak / 1e9:.2f} GB, loaded in {loading:.1f} s"


def time_baseline(options: argparse.Namespace, views: int, way: str) -> float:
    """A whole pass, or on a CPU an estimate from one block of each of its three kinds."""
    baseline, float32 = runpy.run_path(options.baseline), way.startswith("float32")
    if not way.endswith("-blocks"):
        return baseline["seconds"](views, options.device, float32)
    block, x, seconds = baseline["Block"](), torch.randn(views, baseline["TOKENS"], baseline["WIDTH"]), 0.0
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16, enabled=not float32):
        block(x[:1], rotary=True)
        for count, sequences, rotary in ((24, views, False), (33, views, True), (18, 1, True)):
            start = time.perf_counter()
            block(x.view(sequences, -1, x.shape[-1]), rotary)
            seconds += count * (time.perf_counter() - start)
    return seconds


def speed(options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as folder:
        options.model = options.model or in_own_process(write_random_weights, options.preset, folder)
        for views in options.views:
            ways = options.ways if options.baseline else []
            baselines = {way: in_own_process(time_baseline, options, views, way) for way in ways}
            for way, seconds in baselines.items():
                print(f"{views} views, baseline {way}: {seconds:.2f} s", flush=True)
            for precision in options.precision:
                seconds, details = in_own_process(time_ours, options, views, precision)
                gains = "".join(f", {theirs / seconds:.2f}× {way}" for way, theirs in baselines.items())
                print(f"{views} views, {precision}: {seconds:.2f} s, {details}{gains}", flush=True)


@torch.no_grad()
def drift(options: argparse.Namespace) -> None:
    """The encoder's patch tokens in each precision, against those of transformers in float32."""
    from transformers import AutoModel

    photos = [Image.open(file).convert("RGB").resize(options.size, Image.Resampling.LANCZOS) for file in options.photos]
    images = torch.tensor((np.array(photos) / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)).float()
    images, device = images.permute(0, 3, 1, 2), torch.device(options.device)
    expected = AutoModel.from_pretrained("facebook/dinov2-with-registers-large")(images).last_hidden_state[:, 5:]
    if options.tiles:
        attention.cpu_has = lambda feature: feature == "avx512_bf16"
    for precision in options.precision:
        encoder = Runtime.choose(device, precision).prepare(pi3.load_dinov2(pi3.PRESETS["pi3"]))
        found = encoder(images[None].to(device))[0].cpu()
        error, cosine = (found - expected).norm() / expected.norm(), torch.cosine_similarity(found, expected, -1).mean()
        print(f"{precision}: relative error {error:.2g}, mean cosine {cosine:.5f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    timing, drifting = commands.add_parser("speed"), commands.add_parser("drift")
    for command, run, precisions in (
        (timing, speed, ["auto", "fast"]),
        (drifting, drift, ["float32", "bfloat16", "fast"]),
    ):
        command.set_defaults(run=run)
        command.add_argument("--device", default="cpu")
        command.add_argument("--precision", nargs="+", default=precisions)
    timing.add_argument("--views", nargs="+", type=int, default=[4, 8])
    timing.add_argument("--preset", default="pi3", choices=pi3.PRESETS)
    timing.add_argument("--model")
    timing.add_argument("--compiled", action="store_true")
    timing.add_argument("--baseline")
    ways = ["autocast", "float32", "autocast-blocks", "float32-blocks"]
    timing.add_argument("--ways", nargs="+", choices=ways, default=ways[:1], help="how to run the baseline")
    drifting.add_argument("photos", nargs="+")
    drifting.add_argument("--size", nargs=2, type=int, default=(336, 224))
    drifting.add_argument("--tiles", action="store_true", help="attend as a CPU with bfloat16 but no AMX would")
    arguments = parser.parse_args()
    arguments.run(arguments)
