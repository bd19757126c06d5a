"""The colour of each pixel: procedural textures under a sun and a sky.

Textures are functions of position, so they never repeat and need no memory. Each is given the width of a pixel on the
surface and leaves out finer detail, so it does not alias. Colours are linear until the last step.
"""

import math

import numpy as np

from equiview.arrays import Floats, Ints, Pixels
from equiview.parallel import kernel
from equiview.synthetic.materials import Pattern

FACET = np.dtype(
    [
        ("normal", "f8", 3),
        ("offset", "f8"),  # normal @ point, for any point of the facet.
        ("u", "f8", 4),  # Texture coordinates, in cells, as affine functions of position.
        ("v", "f8", 4),
        ("color", "f8", 3),
        ("accent", "f8", 3),
        ("skylight", "f8", 3),
        ("sunlight", "f8", 3),
        ("size", "f8"),
        ("contrast", "f8"),
        ("pattern", "i8"),
        ("seed", "i8"),
        ("face", "i8"),  # Equal for the triangles of one flat face.
    ]
)
_BRICKS, _SPOTS = int(Pattern.BRICKS), int(Pattern.SPOTS)
_OCTAVES = 7


@kernel
def _random(i: int, j: int, seed: int) -> float:
    """A number in [0, 1) that depends only on the arguments."""
    h = (i * 0x1F1F1F1F1F3D5B79 + j * 0x2545F4914F6CDD1D + seed * 0x369DEA0F31A53F85) >> 16
    return (((h ^ (h >> 21)) * 0x5851F42D4C957F2D >> 40) & 0xFFFFFF) / 0x1000000


@kernel
def _ramp(x: float) -> float:
    return min(1.0, max(0.0, x))


@kernel
def _noise(u: float, v: float, seed: int) -> float:
    """Smooth noise in [-0.5, 0.5] with one bump per unit square."""
    i, j = math.floor(u), math.floor(v)
    s, t = u - i, v - j
    s, t = s * s * (3 - 2 * s), t * t * (3 - 2 * t)
    a, b, c, d = _random(i, j, seed), _random(i + 1, j, seed), _random(i, j + 1, seed), _random(i + 1, j + 1, seed)
    return (a + (b - a) * s) * (1 - t) + (c + (d - c) * s) * t - 0.5


@kernel
def _grain(u: float, v: float, blur: float, seed: int) -> tuple[float, float]:
    """Fractal noise: its two coarsest octaves, and the rest."""
    coarse, fine = 0.0, 0.0
    u, v, blur = u / 5, v / 5, blur / 5
    for octave in range(_OCTAVES):
        if blur > 0.8:
            break
        value = _ramp(2 - 2.5 * blur) * _noise(u, v, seed + octave)
        coarse, fine = (coarse + value, fine) if octave < 2 else (coarse, fine + value)
        u, v, blur = 1.68 * u - 1.26 * v, 1.26 * u + 1.68 * v, 2.1 * blur
    return coarse, fine


@kernel
def _cell(u: float, v: float, pattern: int, seed: int) -> tuple[float, float]:
    """How far inside its brick, cobble or spot a point lies, and that cell's own random number."""
    if pattern == _BRICKS:
        j = math.floor(1.8 * v)
        u = u * (0.7 + 0.5 * _random(1, j, seed)) + _random(0, j, seed)
        i = math.floor(u)
        return min(0.5 - abs(u - i - 0.5), (0.5 - abs(1.8 * v - j - 0.5)) / 1.8) - 0.03, _random(i, j, seed + 1)
    i, j = math.floor(u), math.floor(v)
    if pattern == _SPOTS:
        radius = 0.4 * _random(i, j, seed) - 0.15
        x = u - i - 0.3 - 0.4 * _random(i, j, seed + 1)
        y = v - j - 0.3 - 0.4 * _random(i, j, seed + 2)
        return math.sqrt(x * x + y * y) - radius if radius > 0.04 else 1.0, 0.5
    nearest, second, own = 9.0, 9.0, 0.0
    for row in range(j - 1, j + 2):
        for column in range(i - 1, i + 2):
            number = _random(column, row, seed)
            x, y = column + number - u, row + (number * 4096 - math.floor(number * 4096)) - v
            distance = x * x + y * y
            own = number if distance < nearest else own
            nearest, second = min(nearest, distance), min(second, max(nearest, distance))
    return 0.5 * (math.sqrt(second) - math.sqrt(nearest)) - 0.035, own


@kernel
def _sunlit(x: float, y: float, z: float, shadow_from_world: Floats, shadow: Floats) -> float:
    """The share of the sun that reaches a point, from the inverse depths that the sun sees."""
    m = shadow_from_world
    nearness = 1 / (m[2, 0] * x + m[2, 1] * y + m[2, 2] * z + m[2, 3])
    u = (m[0, 0] * x + m[0, 1] * y + m[0, 2] * z + m[0, 3]) * nearness
    v = (m[1, 0] * x + m[1, 1] * y + m[1, 2] * z + m[1, 3]) * nearness
    i, j, lit = int(u), int(v), 0.0
    if not (0 < i < shadow.shape[1] - 1 and 0 < j < shadow.shape[0] - 1):
        return 1.0
    for row in range(j - 1, j + 2):
        for column in range(i - 1, i + 2):
            if shadow[row, column] <= nearness:
                lit += min(1.0, 1.5 - abs(column + 0.5 - u)) * min(1.0, 1.5 - abs(row + 0.5 - v))
    return lit / 4


@kernel
def shade(
    start: int,
    stop: int,
    grids: Floats,
    hits: Ints,
    facets: np.ndarray,
    pose: Floats,
    focal: float,
    backdrop: Floats,
    shadow_from_world: Floats,
    shadow: Floats,
    shadow_bias: float,
    image: Pixels,
    depth: Floats,
) -> None:
    """Fill rows of `image` and `depth`. Samples that meet the same face as the pixel's first share its colour."""
    samples, total, rgb, first = len(grids), np.zeros(3), np.zeros(3), np.zeros(3)
    for row in range(start, stop):
        for column in range(hits.shape[2]):
            central = hits[0, row, column]
            for sample in range(samples):
                hit = hits[sample, row, column]
                if sample > 0 and (
                    hit == central or (min(hit, central) >= 0 and facets[hit].face == facets[central].face)
                ):
                    for c in range(3):
                        total[c] += first[c]
                    continue
                a, b = grids[sample, 0, row, column], grids[sample, 1, row, column]
                dx = pose[0, 0] * a + pose[0, 1] * b + pose[0, 2]
                dy = pose[1, 0] * a + pose[1, 1] * b + pose[1, 2]
                dz = pose[2, 0] * a + pose[2, 1] * b + pose[2, 2]
                length, distance = math.sqrt(dx * dx + dy * dy + dz * dz), 0.0
                if hit < 0:
                    height = _ramp(0.8 + dz / length)
                    for c in range(3):
                        rgb[c] = backdrop[0, c] + (backdrop[1, c] - backdrop[0, c]) * height
                else:
                    f = facets[hit]
                    nx, ny, nz = f.normal[0], f.normal[1], f.normal[2]
                    facing = max(1e-9, -(nx * dx + ny * dy + nz * dz))
                    distance = (nx * pose[0, 3] + ny * pose[1, 3] + nz * pose[2, 3] - f.offset) / facing
                    x, y, z = pose[0, 3] + distance * dx, pose[1, 3] + distance * dy, pose[2, 3] + distance * dz
                    u, v = f.u[0] * x + f.u[1] * y + f.u[2] * z + f.u[3], f.v[0] * x + f.v[1] * y + f.v[2] * z + f.v[3]
                    blur = distance / (focal * f.size) * math.sqrt(length / facing)

                    coarse, fine = _grain(u, v, blur, f.seed)
                    accent, tone = _ramp(0.4 + 1.2 * coarse + 0.5 * fine), 1 + 0.1 * coarse + 0.25 * fine
                    if f.pattern != 0:
                        inside, own = _cell(u, v, f.pattern, f.seed)
                        sharp = _ramp(1.5 - 2.5 * blur)
                        accent = 0.15 + sharp * (_ramp(0.5 - inside / (1.5 * blur)) - 0.15)
                        tone += 0.12 * coarse + 0.45 * sharp * (own - 0.5) * _ramp(inside / blur)
                    accent, tone = accent * f.contrast, max(0.0, 1 + (tone - 1) * f.contrast)

                    lit = 0.0
                    if f.sunlight[0] > 0:
                        lift = shadow_bias
                        lit = _sunlit(x + lift * nx, y + lift * ny, z + lift * nz, shadow_from_world, shadow)
                    for c in range(3):
                        albedo = tone * (f.color[c] + (f.accent[c] - f.color[c]) * accent)
                        rgb[c] = albedo * albedo * (f.skylight[c] + lit * f.sunlight[c])
                for c in range(3):
                    total[c] += rgb[c]
                if sample == 0:
                    depth[row, column], first[0], first[1], first[2] = distance, rgb[0], rgb[1], rgb[2]
            for c in range(3):
                image[row, column, c] = min(255.0, math.sqrt(total[c] / samples) + 0.5)
                total[c] = 0
