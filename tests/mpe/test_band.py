import numpy as np
import pytest

from equiview.mpe import BLOCK
from equiview.mpe.band import Band


def system(pairs, unknown):
    """The band, tiles and ridge of a positive definite system in which these blocks meet, and its plain matrix."""
    rng, size = np.random.default_rng(0), unknown.max() + 1
    row, column = np.unique(np.sort(pairs, axis=1), axis=0).T
    tiles, half = rng.normal(size=(len(row), BLOCK, BLOCK)), np.zeros((size + 1, size + 1))
    np.add.at(half, (unknown[row][:, :, None], unknown[column][:, None, :]), tiles)
    plain = (half + half.T)[:size, :size]
    ridge = 1 + np.abs(plain).sum(1)
    return Band(unknown, row, column), tiles, ridge, plain + np.diag(ridge)


def loop(views=120):
    """Shuffled views on a loop that all meet one lens. Some parameters are fixed, and two views share one."""
    order = np.random.default_rng(1).permutation(views)
    pairs = [(order[view], order[(view + step) % views]) for view in range(views) for step in range(4)]
    numbers = np.arange((views + 1) * BLOCK).reshape(-1, BLOCK)
    numbers[3], numbers[9, 2:], numbers[50, 0] = -1, -1, numbers[70, 0]
    unknown = np.unique(numbers, return_inverse=True)[1].reshape(-1, BLOCK) - 1
    return system(pairs + [(view, views) for view in range(views + 1)], unknown)


def crowd(views=80):
    return system(np.transpose(np.triu_indices(views)), np.arange(views * BLOCK).reshape(-1, BLOCK))


def test_a_loop_becomes_a_narrow_band_and_a_crowd_stays_dense():
    band = loop()[0]
    assert len(band.order) - band.length == BLOCK + 1 and band.width <= 12 * BLOCK
    assert crowd()[0].length == 0


@pytest.mark.parametrize("make", [loop, crowd])
@pytest.mark.parametrize("columns", [(), (3,)])
def test_the_solution_is_that_of_the_plain_matrix(make, columns):
    band, tiles, ridge, plain = make()
    right = np.random.default_rng(2).normal(size=(len(ridge), *columns))
    np.testing.assert_allclose(plain @ band.factorize(tiles, ridge)(right), right, atol=1e-10)
    with pytest.raises(np.linalg.LinAlgError):
        band.factorize(tiles, -ridge)
