"""Time each feature through the command line and through Python, on a small input and on ten times the usual one.

    python benchmarks/interfaces.py [PART...] [--sizes small large] [--ways cli python] [--model PATH]

The command's time is that of its whole process. Python's is that of the call, in a fresh process; a call that takes
under three seconds is made twice, and the second is timed. Inputs are generated once and kept in the cache, and so are
the timings, so the table can be filled a part at a time.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

SIZES = {
    "small": {"photos": 20, "seconds": 10, "tracked": 2_000, "measured": 200},
    "large": {"photos": 1_000, "seconds": 300, "tracked": 200_000, "measured": 2_000},
}
GENERATOR = Path(__file__).with_name("generated.py")
WAYS = ("cli", "python")
REFUSED = 1  # The exit status for input that determines no result, as with a network of random weights.


class Case(NamedTuple):
    """Commands and calls name their inputs in braces."""

    part: str
    title: str
    command: str | None
    call: str
    setup: str = ""


def route(part, title, source, result, flags, keywords):
    command = f"reconstruct {source} -o {result} --overwrite {flags}"
    return Case(part, title, command, f"equiview.reconstruct('{source}', {keywords}).save('{result}', overwrite=True)")


def embed(title, source):
    call = f"equiview.embed('{source}').save('{{out}}', overwrite=True)"
    return Case("embed", title, f"embed {source} -o {{out}} --overwrite", call)


def export(suffix):
    call = f"equiview.export(scene, '{{out}}{suffix}', overwrite=True)"
    return Case("results", f"Export `{suffix}`", f"export {{dense}} {{out}}{suffix} --overwrite", call, LOAD)


LOAD = "scene = equiview.Scene.load('{dense}')"
DENSIFY = "from equiview.stereo import densify; scene = equiview.Scene.load('{sparse}')"
READ = "from equiview.capture import read_capture"
CASES = [
    Case("start", "`--help`; importing `reconstruct`", "--help", "equiview.reconstruct"),
    Case("read", "Read photos", None, "read_capture('{survey}/images')", READ),
    Case("read", "Choose video frames", None, "read_capture('{video}')", READ),
    route("sparse", "Photos, `--sparse`", "{survey}/images", "{sparse}", "--sparse", "sparse=True"),
    Case("densify", "`densify` that result", None, "densify(scene).save('{dense}', overwrite=True)", DENSIFY),
    route("dense", "Photos, dense", "{survey}/images", "{out}", "", ""),
    route("video", "Video, `--sparse`", "{video}", "{out}", "--sparse", "sparse=True"),
    route(
        "network",
        "Network, `--no-refine`",
        "{survey}/images",
        "{out}",
        "--model {network} --no-refine",
        "model='{network}', refine=False",
    ),
    route("refined", "Network, refined", "{survey}/images", "{out}", "--model {network}", "model='{network}'"),
    embed("`embed` tracks", "{tracks}"),
    embed("`embed` distances", "{distances}"),
    Case("results", "`Scene.load`", None, LOAD),
    Case("results", "`Scene.save`", None, "scene.save('{out}', overwrite=True)", LOAD),
    *map(export, (".ply", ".glb", ".txt", ".npz", ".html")),
    Case("results", "`view`, up to the page", "view {dense} --no-browser", "equiview.show(scene, browser=False)", LOAD),
    Case("evaluate", "`evaluate`", "evaluate {dense} {survey}", "equiview.evaluate('{dense}', '{survey}')"),
]
MAKERS = {"sparse": "sparse", "dense": "densify"}  # The parts whose results later cases start from.
TIMER = """
import time, equiview
{setup}
for _ in range({rounds}):
    start = time.perf_counter()
    try:
        {call}
    finally:
        print(seconds := time.perf_counter() - start)
    if seconds > 3:
        break
"""


class Inputs(dict):
    """The paths that a case names. Each input is made when it is first asked for."""

    def __init__(self, options, size, scratch):
        counts = SIZES[size] | ({"photos": options.photos} if options.photos and size == "large" else {})
        photos = counts["photos"], options.photo_width
        super().__init__(
            {name: options.cache / "{}-{}-{}".format(name, *photos) for name in MAKERS}, out=f"{scratch}/out"
        )
        self.update({"network": options.model} if options.model else {})
        self.cache = options.cache
        self.recipes = {
            "survey": ("", *photos),
            "lap": (".mp4", options.video_width),
            "video": (".mp4", counts["seconds"], options.video_width),
            "tracks": (".csv", counts["tracked"]),
            "distances": (".npz", counts["measured"]),
            "network": ("",),
        }

    def __missing__(self, kind):
        suffix, *numbers = map(str, self.recipes[kind])
        if not (path := self.cache / ("-".join([kind, *numbers]) + suffix)).exists():
            arguments = [numbers[0], self["lap"]] if kind == "video" else numbers
            subprocess.run([sys.executable, GENERATOR, kind, path, *arguments], check=True)
        return path


def measure(case, way, inputs, scratch):
    """Wall seconds, and the process's CPU seconds and peak gigabytes."""
    for name, part in MAKERS.items():
        if f"{{{name}}}" in case.setup + case.call and case.part != part and not inputs[name].exists():
            measure(next(maker for maker in CASES if maker.part == part), "python", inputs, scratch)
    if way == "cli":
        arguments = ["-m", "equiview", *(word.format_map(inputs) for word in shlex.split(case.command))]
    else:
        code = TIMER.format(setup=case.setup, call=case.call, rounds=1 if case.part == "start" else 2)
        arguments = ["-c", code.format_map(inputs)]
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as log:
        start, environment = time.perf_counter(), os.environ | {"TMPDIR": scratch}
        process = subprocess.Popen([sys.executable, *arguments], stdout=output, stderr=log, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, status = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        output.seek(0), log.seek(0)
        messages = log.read()
        refused = status == REFUSED and ("ReconstructionError" in messages or "Traceback" not in messages)
        if status and not refused:
            sys.exit(f"{case.title} failed:\n{messages}")
        seconds = seconds if way == "cli" else float(output.read().split()[-1])
    cost = {"cpu": usage.ru_utime + usage.ru_stime, "gigabytes": usage.ru_maxrss * 1024 / 1e9}
    return {"seconds": seconds, "refused": refused} | cost


def print_table(timings):
    print("| | Small: command | Python | Large: command | Python | Peak GB |\n|---|---|---|---|---|---|")
    for case in CASES:
        runs = [timings.get(f"{case.title}, {size}, {way}") for size in SIZES for way in WAYS]
        if any(runs):
            cells = [
                f"{run['seconds']:.{2 if run['seconds'] < 10 else 0}f}{', refused' * run['refused']}" if run else ""
                for run in runs
            ]
            print(f"| {case.title} | {' | '.join(cells)} | {max(run['gigabytes'] for run in runs if run):.1f} |")


def main(options):
    options.cache.mkdir(parents=True, exist_ok=True)
    settings = [options.photos, options.photo_width, options.video_width, options.model and options.model.name]
    record = options.cache / f"timings-{'-'.join(str(each) for each in settings if each)}.json"
    timings = json.loads(record.read_text()) if record.exists() else {}
    for size in options.sizes:
        for case in [case for case in CASES if case.part in options.parts and (case.part, size) != ("start", "large")]:
            for way in [way for way in options.ways if case.command or way == "python"]:
                with tempfile.TemporaryDirectory(dir=options.cache) as scratch:
                    inputs = Inputs(options, size, scratch)
                    timings[key := f"{case.title}, {size}, {way}"] = run = measure(case, way, inputs, scratch)
                print(f"{key}: {run['seconds']:.2f} s; {run['cpu']:.1f} s of CPU", file=sys.stderr)
                record.write_text(json.dumps(timings, indent=1))
    print_table(timings)


if __name__ == "__main__":
    parts = list(dict.fromkeys(case.part for case in CASES))
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "parts", nargs="*", default=parts, metavar="PART", help=f"of {', '.join(parts)}; all by default"
    )
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=WAYS)
    parser.add_argument("--model", type=Path, help="a checkpoint, in place of the tiny preset with random weights")
    parser.add_argument("--photos", type=int, help="in the large input, in place of 1,000")
    parser.add_argument("--photo-width", type=int, default=320)
    parser.add_argument("--video-width", type=int, default=1280)
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache" / "equiview-benchmarks")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"unknown part {unknown.pop()}; choose from {', '.join(parts)}")
    main(options)
