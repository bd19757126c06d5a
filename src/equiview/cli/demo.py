"""`equiview demo`"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import equiview
from equiview.cli.console import OutputOption, OverwriteOption, progress_bars, say, say_row


def demo(output: OutputOption = Path("demo"), overwrite: OverwriteOption = False) -> None:
    """Photograph a generated village, reconstruct it from the photos alone, and measure the error."""
    from equiview.cli.summary import print_summary
    from equiview.scene.folder import check_output
    from equiview.synthetic.shoot import Shoot

    check_output(output, overwrite)
    with progress_bars(), TemporaryDirectory(prefix="equiview-demo-") as photos:
        shoot = Shoot.of_village()
        shoot.write_photos(Path(photos))
        start = time.perf_counter()
        scene = equiview.reconstruct(photos)
        scene.save(output, overwrite=overwrite)
        seconds = time.perf_counter() - start
    print_summary(scene, output, seconds)
    errors = shoot.errors(scene)
    say()
    say("Median error against the truth, in a village 4.6 m across:", "bold")
    say_row("Cameras", f"{1000 * errors.position:.2f} mm and {errors.degrees:.3f}°")
    say_row("Lens", f"{errors.focal:.3%} of the focal length")
    say_row("Depth", f"{1000 * errors.depth:.1f} mm, found for {errors.coverage:.0%} of the village's pixels")
