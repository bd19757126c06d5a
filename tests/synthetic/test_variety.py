import numpy as np

from equiview.synthetic import random_shoot


def test_every_view_of_a_random_shoot_sees_surfaces_and_is_inside_none():
    focals = set()
    for seed in range(30):
        shoot = random_shoot(np.random.default_rng(seed), 3, 40, 30)
        focals.add(shoot.camera.fx)
        for pose in shoot.world_from_camera:
            _, depth = shoot.world.render(shoot.camera, pose)
            assert np.mean(depth > 0) > 0.25
            assert depth[depth > 0].min() > 0.2
    assert len(focals) == 30
