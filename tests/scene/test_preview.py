import numpy as np
import pytest

from equiview.scene.preview import draw_preview


def test_up_is_up_and_neither_strays_nor_gaps_spoil_the_framing():
    points = np.random.default_rng(0).uniform(-1, 1, (20_000, 3))
    colors = np.where(points[:, 2:] > 0, (255, 0, 0), (0, 0, 255)).astype(np.uint8)
    points[:20], points[20:40] = 1e4, np.nan
    main = np.asarray(draw_preview(points, colors))[:, :1000]
    red, blue = (np.nonzero(main[..., channel] == 255)[0] for channel in (0, 2))
    assert red.mean() + 150 < blue.mean()
    assert blue.max() - red.min() > 600


@pytest.mark.parametrize("points", [np.zeros((0, 3)), np.ones((1, 3)), np.full((3, 3), np.nan), np.eye(2, 3)])
def test_next_to_no_points_still_give_a_picture(points):
    assert draw_preview(points).size == (1500, 900)
