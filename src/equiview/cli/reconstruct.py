"""`equiview reconstruct`"""

import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import equiview
from equiview.cli.console import OutputOption, OverwriteOption, is_follower, progress_bars


def reconstruct(
    inputs: Annotated[list[Path], Argument(metavar="INPUT", help="Folders, photos or videos.")],
    output: OutputOption,
    sparse: Annotated[bool, Option("--sparse", help="Stop at cameras and sparse points; enough for a splat.")] = False,
    depth_pixels: Annotated[int | None, Option(metavar="N", help="Pixels in each depth map, such as 1000000.")] = None,
    masks: Annotated[Path | None, Option(metavar="DIR", help="Masks named like the photos; black is ignored.")] = None,
    cameras: Annotated[
        Path | None, Option(metavar="PATH", help="Known lenses or poses: a COLMAP model or transforms.json.")
    ] = None,
    focal: Annotated[float | None, Option(metavar="PIXELS", help="The known focal length.")] = None,
    depths: Annotated[Path | None, Option(metavar="DIR", help="Known depth maps, named like the photos.")] = None,
    distance: Annotated[
        tuple[str, str, float] | None, Option(metavar="A B METRES", help="How far apart two photos were taken.")
    ] = None,
    model: Annotated[
        str | None, Option(metavar="pi3|pi3x|PATH", help="Use a network. The official weights are non-commercial.")
    ] = None,
    fast: Annotated[bool, Option("--fast", help="Approximate the network, to run it faster.")] = False,
    device: Annotated[str | None, Option(metavar="NAME", help="Where the network runs: cpu, cuda, mps, auto.")] = None,
    window: Annotated[
        int | None, Option(metavar="N", help="Views in one pass of the network: 16 on a CPU, all that fit on a GPU.")
    ] = None,
    no_refine: Annotated[bool, Option("--no-refine", help="Take the network's own answer, unchecked.")] = False,
    overwrite: OverwriteOption = False,
) -> None:
    """Find cameras, depth and a point cloud from photos or video."""
    from equiview.cli.summary import print_summary
    from equiview.scene.folder import check_output

    start = time.perf_counter()
    check_output(output, overwrite, [path for path in (*inputs, masks, cameras, depths) if path])
    with progress_bars():
        scene = equiview.reconstruct(
            inputs,
            sparse=sparse,
            depth_pixels=depth_pixels,
            model=model,
            fast=fast,
            device=device,
            window=window,
            refine=not no_refine,
            masks=masks,
            cameras=cameras,
            focal=focal,
            depths=depths,
            distance=distance,
        )
        if is_follower():
            return
        scene.save(output, overwrite=overwrite)
    print_summary(scene, output, time.perf_counter() - start)
