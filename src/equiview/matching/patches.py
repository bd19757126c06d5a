"""Finding a small patch of one photo in others, to a few hundredths of a pixel.

The patch is taken to be flat. Known cameras then leave four unknowns in each other photo: where its centre is, and its
slant, which shears it along the epipolar line. The slant is the same in all photos, so each passes on what it learns.
Brightness and contrast are free. Steps use the patch's own gradients (inverse composition).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from equiview.arrays import Bools, Floats, Ints, Pixels
from equiview.parallel import kernel

RADIUS = 6
_SIDE = 2 * RADIUS + 1
_AREA = _SIDE * _SIDE
_U, _V = (axis.ravel().astype(np.float32) for axis in np.meshgrid(*2 * [np.arange(-RADIUS, RADIUS + 1)]))
_WINDOW = np.exp(-(_U**2 + _V**2) / np.float32(2 * (0.6 * RADIUS) ** 2))
_WINDOW /= _WINDOW.sum()
_STEPS = 8
_LEAST_CORRELATION = 0.85
_GIVE_UP = 3  # Failures in a row, after which only `required` searches are made.


class Album:
    """Grey pictures of any sizes in one buffer, which a kernel can take. Black marks pixels that must not be used."""

    def __init__(self, sizes: Sequence[tuple[int, int]]) -> None:
        areas = np.prod(sizes, axis=1)
        self.layout = np.column_stack([np.cumsum(areas) - areas, sizes])  # Each picture's start, width and height.
        self.pixels = np.empty(areas.sum(), np.uint8)

    def __getitem__(self, index: int) -> Pixels:
        start, width, height = self.layout[index]
        return self.pixels[start : start + width * height].reshape(height, width)


@dataclass(frozen=True, eq=False)
class Searches:
    """Where to look for some patches of one picture. Those for patch `p` are the rows `starts[p] : starts[p + 1]`."""

    starts: Ints
    picture: Ints
    xy: Floats  # (M, 2) where the centre is expected
    warp: Floats  # (M, 2, 2) offsets in `picture` per offset in the patch, were it to face its own camera
    epipolar: Floats  # (M, 2) how the centre would move, per relative change of its distance
    required: Bools


def find_patches(album: Album, source: int, centres: Ints, searches: Searches, slant: float) -> tuple[Floats, Floats]:
    """Where the patches around the pixels `centres` (P, 2) are found, and the variance of that; NaN if they are not.

    `slant` is the relative change of distance per pixel on a surface at 45°.
    """
    xy, variance = searches.xy.copy(), np.full(len(searches.xy), np.nan)
    _find(
        *(album.pixels, album.layout, album[source], centres, searches.starts, searches.picture, searches.required),
        *(searches.warp, searches.epipolar * slant, xy, variance),
    )
    return xy, variance


@kernel
def _find(
    pixels: Pixels,
    layout: Ints,
    source: Pixels,
    centres: Ints,
    starts: Ints,
    picture: Ints,
    required: Bools,
    warp: Floats,
    epipolar: Floats,
    xy: Floats,
    variance: Floats,
) -> None:
    basis, samples = np.empty((7, _AREA), np.float32), np.empty(_AREA, np.float32)
    gram, sums, chain = np.empty((7, 7)), np.empty(7), np.zeros((4, 6))
    hessian, inverse, gradient, known = np.empty((4, 4)), np.empty((4, 4)), np.empty(4), np.empty((2, 2))
    for p in range(len(centres)):
        if not _describe(source, centres[p, 0], centres[p, 1], basis, gram):
            continue
        slant_u, slant_v, failures = 0.0, 0.0, 0
        known[0, 0], known[0, 1], known[1, 0], known[1, 1] = 1.0, 0.0, 0.0, 1.0  # The slant's inverse covariance.
        for m in range(starts[p], starts[p + 1]):
            if failures >= _GIVE_UP and not required[m]:
                continue
            failures += 1
            x, y, ex, ey, su, sv = xy[m, 0], xy[m, 1], epipolar[m, 0], epipolar[m, 1], slant_u, slant_v
            for step in range(_STEPS):
                a, b = warp[m, 0, 0] + ex * su, warp[m, 0, 1] + ex * sv
                c, d = warp[m, 1, 0] + ey * su, warp[m, 1, 1] + ey * sv
                area = a * d - b * c
                if not (area > 0.05 and _sample(pixels, layout[picture[m]], x, y, a, b, c, d, samples)):
                    break
                correlation = _compare(basis, samples, sums)
                if not correlation > (0.3 if step < 2 else _LEAST_CORRELATION - 0.1):
                    break
                # From the four unknowns to the six of an affine map of the patch.
                chain[0, 0], chain[0, 1], chain[1, 0], chain[1, 1] = d / area, -c / area, -b / area, a / area
                chain[2, 2] = chain[3, 3] = (d * ex - b * ey) / area
                chain[2, 4] = chain[3, 5] = (a * ey - c * ex) / area
                # The squared mismatch per independent pixel, so that `hessian` is an inverse covariance.
                noise = (2 * (1 - correlation) + 1e-3) / 20
                _normal_equations(chain, gram, sums, correlation, noise, hessian, gradient)
                for i in range(2):
                    hessian[2 + i, 2] += known[i, 0]
                    hessian[2 + i, 3] += known[i, 1]
                    gradient[2 + i] += known[i, 0] * (su - slant_u) + known[i, 1] * (sv - slant_v)
                _invert(hessian, inverse)
                dx, dy = _row_times(inverse, 0, gradient), _row_times(inverse, 1, gradient)
                du, dv = _row_times(inverse, 2, gradient), _row_times(inverse, 3, gradient)
                x, y, su, sv = x - dx, y - dy, su - du, sv - dv
                spread = (inverse[0, 0] + inverse[1, 1]) / 2
                if dx * dx + dy * dy + (du * du + dv * dv) * (ex * ex + ey * ey) * 4 < 1e-3 + 0.1 * spread:
                    if correlation > _LEAST_CORRELATION:
                        xy[m, 0], xy[m, 1], variance[m], slant_u, slant_v, failures = x, y, spread, su, sv, 0
                        scale = 1 / (inverse[2, 2] * inverse[3, 3] - inverse[2, 3] ** 2)
                        known[0, 0], known[1, 1] = scale * inverse[3, 3], scale * inverse[2, 2]
                        known[0, 1] = known[1, 0] = -scale * inverse[2, 3]
                    break


@kernel
def _describe(image: Pixels, column: int, row: int, basis: Floats, gram: Floats) -> bool:
    """Fill `basis` with the patch's changes under an affine map (6 rows) and the patch itself, and `gram` with their
    inner products. Each row has its mean taken off and the window applied, and the patch has unit length.
    """
    height, width = image.shape
    if not (RADIUS < column < width - RADIUS - 1 and RADIUS < row < height - RADIUS - 1):
        return False
    for k in range(_AREA):
        i, j = np.uint64(row - RADIUS + k // _SIDE), np.uint64(column - RADIUS + k % _SIDE)
        if image[i, j] == 0:
            return False
        one = np.uint64(1)
        gx, gy = (
            (np.float32(image[i, j + one]) - image[i, j - one]) / 2,
            (np.float32(image[i + one, j]) - image[i - one, j]) / 2,
        )
        basis[0, k], basis[1, k], basis[6, k] = gx, gy, image[i, j]
        basis[2, k], basis[3, k], basis[4, k], basis[5, k] = gx * _U[k], gx * _V[k], gy * _U[k], gy * _V[k]
    for a in range(7):
        mean = np.float32(0)
        for k in range(_AREA):
            mean += _WINDOW[k] * basis[a, k]
        for k in range(_AREA):
            basis[a, k] -= mean
        for b in range(a + 1):
            total = np.float32(0)
            for k in range(_AREA):
                total += _WINDOW[k] * basis[a, k] * basis[b, k]
            gram[a, b] = gram[b, a] = total
    energy = gram[6, 6]
    if energy < 1:
        return False
    scale = np.float32(1 / np.sqrt(energy))
    for a in range(7):
        for k in range(_AREA):
            basis[a, k] *= scale * _WINDOW[k]
        for b in range(7):
            gram[a, b] /= energy
    return True


@kernel
def _sample(
    pixels: Pixels, place: Ints, x: float, y: float, a: float, b: float, c: float, d: float, samples: Floats
) -> bool:
    """Read the patch at (x, y) + [[a, b], [c, d]] (u, v), bilinearly. False if it is not wholly on usable pixels."""
    start, width, height = place[0], place[1], place[2]
    reach_x, reach_y = RADIUS * (abs(a) + abs(b)) + 1, RADIUS * (abs(c) + abs(d)) + 1
    if not (reach_x < x < width - reach_x and reach_y < y < height - reach_y):
        return False
    # Fixed point with 16 bits of fraction; unsigned indices spare Numba's test for negative ones.
    ax, bx, ay, by = int(a * 65536), int(b * 65536), int(c * 65536), int(d * 65536)
    darkest, one, down = np.int64(255), np.uint64(1), np.uint64(width)
    for i in range(_SIDE):
        px = int((x - 0.5) * 65536) - RADIUS * ax + (i - RADIUS) * bx
        py = int((y - 0.5) * 65536) - RADIUS * ay + (i - RADIUS) * by
        for j in range(_SIDE):
            at, fx, fy = np.uint64(start + (py >> 16) * width + (px >> 16)), px & 65535, py & 65535
            corner, below = np.int64(pixels[at]), np.int64(pixels[at + down])
            top = (corner << 16) + fx * (np.int64(pixels[at + one]) - corner)
            bottom = (below << 16) + fx * (np.int64(pixels[at + down + one]) - below)
            samples[i * _SIDE + j] = np.float32((top << 16) + fy * (bottom - top)) * np.float32(2.0**-32)
            darkest = np.minimum(darkest, corner)
            px, py = px + ax, py + ay
    return bool(darkest > 0)


@kernel
def _compare(basis: Floats, samples: Floats, sums: Floats) -> float:
    """Fill `sums` with the inner products of `basis` and the normalised samples. Returns the last: the correlation."""
    mean = energy = np.float32(0)
    for k in range(_AREA):
        mean += _WINDOW[k] * samples[k]
    for k in range(_AREA):
        samples[k] -= mean
        energy += _WINDOW[k] * samples[k] * samples[k]
    for a in range(7):
        total = np.float32(0)
        for k in range(_AREA):
            total += basis[a, k] * samples[k]
        sums[a] = total / np.sqrt(energy)
    return sums[6]


@kernel
def _normal_equations(
    chain: Floats, gram: Floats, sums: Floats, correlation: float, noise: float, hessian: Floats, gradient: Floats
) -> None:
    """Of the mismatch in the four unknowns, less the part that a change of contrast would explain."""
    for i in range(4):
        gradient[i] = 0.0
        for j in range(4):
            hessian[i, j] = 0.0
    for i in range(4):
        for a in (0, 1) if i < 2 else (i, i + 2):
            gradient[i] += chain[i, a] * (sums[a] - correlation * gram[a, 6]) / noise
            for j in range(4):
                for b in (0, 1) if j < 2 else (j, j + 2):
                    hessian[i, j] += chain[i, a] * chain[j, b] * (gram[a, b] - gram[a, 6] * gram[b, 6]) / noise


@kernel
def _invert(matrix: Floats, inverse: Floats) -> None:
    """Gauss-Jordan on a positive definite 4×4 matrix, which needs no pivoting."""
    for i in range(4):
        for j in range(4):
            inverse[i, j] = matrix[i, j]
    for k in range(4):
        pivot, inverse[k, k] = 1 / inverse[k, k], 1.0
        for j in range(4):
            inverse[k, j] *= pivot
        for i in range(4):
            if i != k:
                factor, inverse[i, k] = inverse[i, k], 0.0
                for j in range(4):
                    inverse[i, j] -= factor * inverse[k, j]


@kernel
def _row_times(matrix: Floats, row: int, vector: Floats) -> float:
    return (
        matrix[row, 0] * vector[0]
        + matrix[row, 1] * vector[1]
        + matrix[row, 2] * vector[2]
        + matrix[row, 3] * vector[3]
    )
