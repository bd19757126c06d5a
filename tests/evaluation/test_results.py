"""A result against a truth."""

import importlib.util
import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import equiview
from equiview import InputError, Scene, View, synthetic
from equiview.datasets import open_sequences
from equiview.formats.tum import write_tum
from equiview.geometry import Similarity, make_poses
from tests.command import status
from tests.datasets.on_disk import Shots, truth_folder
from tests.known_capture import LENS, known
from tests.shared_data import shared

ELSEWHERE = Similarity(0.3, Rotation.from_rotvec([1.0, 0.2, -0.5]).as_matrix(), np.array([1.0, 2, 3]))
POSES = synthetic.orbit(6, arc=100)  # Those of `known()`.


def result(unplaced=(), photos=None, dense=True):
    """What a perfect run would give: undistorted and cropped, in a frame of its own."""
    poses = np.where(np.isin(range(6), unplaced)[:, None, None], np.nan, POSES)
    scene = known().scene(photos, world_from_camera=poses)
    depths = [depth for n, depth in enumerate(known().depths) if n not in unplaced]
    views = [
        replace(view, depth=view.resample(depth, view.camera.width, view.camera.height) if dense else None)
        for view, depth in zip(scene.views, depths, strict=True)
    ]
    return replace(scene, views=views).moved(ELSEWHERE)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("evaluation")
    truth_folder(folder / "truth", Shots(POSES, known().images, known().depths), LENS)
    result().save(folder / "out")
    equiview.export(folder / "out", folder / "path.txt")
    return folder


@pytest.fixture(autouse=True)
def few_probes(monkeypatch):
    monkeypatch.setattr("equiview.evaluation.clouds._PROBES", 2000)
    monkeypatch.setattr("equiview.evaluation.clouds._ICP_PROBES", 500)


def test_a_perfect_result_is_laid_over_the_distorted_truth(files):
    scores = equiview.evaluate(files / "out", files / "truth")
    assert scores["strict_auc@1"] == pytest.approx(100) and scores["ate"] < 1e-9
    assert scores["abs_rel"] < 0.004 and scores["delta_1"] > scores["coverage"] - 0.5 > 85
    assert scores["accuracy"] < 0.01 and scores["completion_median"] < 0.01 and scores["normal_consistency"] > 0.95
    assert equiview.evaluate(result(), files / "truth").total.metrics == pytest.approx(scores.total.metrics, abs=1e-4)
    assert equiview.evaluate(result(), files / "truth", alignment="metric")["abs_rel"] == pytest.approx(0.7, abs=0.01)


def test_a_sparse_result_is_not_scored_on_depth(files, tmp_path):
    result(dense=False).save(tmp_path / "sparse")
    scores = equiview.evaluate(tmp_path / "sparse", files / "truth")
    assert scores["auc@5"] == 100 and not {"coverage", "delta_1"} & scores.total.metrics.keys()


@pytest.mark.parametrize("file", ["points.ply", "report.json"])
def test_a_file_of_a_result_is_not_the_result(files, file):
    with pytest.raises(InputError, match=f"{file}.*name its folder"):
        equiview.evaluate(files / "out" / file, files / "truth")


def test_a_result_serves_as_a_truth(files):
    scores = equiview.evaluate(result(), files / "out")
    assert scores["coverage"] == 100 and scores["abs_rel"] < 1e-6 and scores["completion"] < 1e-6


@pytest.mark.parametrize("model", ["out/sparse/0", "out/transforms.json", "path.txt"])
def test_other_formats_serve_on_either_side(files, model):
    for found, true, placed in (result([4], dense=False), files / model, 5), (files / model, result(dense=False), 6):
        total = equiview.evaluate(found, true).total
        assert (total.views, total.placed) == (6, placed)
        assert total.metrics["auc@5"] == pytest.approx(100 * placed * (placed - 1) / 30) and total.metrics["ate"] < 1e-9


def test_unplaced_views_count_as_failures(files):
    whole, part = (equiview.evaluate(result(unplaced), files / "truth") for unplaced in ([], [0, 1, 2]))
    assert part["rra@30"] == part["auc@30"] == pytest.approx(20)
    assert part["delta_1"] < 0.6 * whole["delta_1"] and part["completion"] > 2 * whole["completion"]
    assert "placed 3 of 6" in str(part) and "not placed" in str(part)


def test_views_that_the_run_never_saw_are_left_out_only_on_its_reports_word(files):
    scene = result(dense=False)
    fewer = replace(scene, views=scene.views[:4], report=replace(scene.report, photos=scene.report.photos[:4]))
    told = equiview.evaluate(fewer, files / "truth")
    assert (told.total.views, told["auc@5"]) == (4, 100) and "not given 2" in told.notes[0]
    assert equiview.evaluate(Scene(fewer.views, scene.points, scene.colors), files / "truth")["auc@5"] == 40


def test_views_are_paired_by_their_photos_names_in_any_order(tmp_path):
    names = ["left/é 1.JPG", "right/é 1.JPG", "b.png", "c.png", "d.png", "e.png"]
    scene = result(photos=[replace(p, name=name) for p, name in zip(known().photos(), names, strict=True)], dense=False)
    flipped = POSES @ np.diag([1, -1, -1, 1])
    frames = [
        {"file_path": f"./images/{n}", "transform_matrix": p.tolist()} for n, p in zip(names, flipped, strict=True)
    ]
    (tmp_path / "transforms.json").write_text(json.dumps({"frames": frames[::-1]}))
    assert equiview.evaluate(scene, tmp_path)["auc@5"] == 100


def test_a_trajectory_is_paired_by_time_or_else_by_order(tmp_path):
    path, times = tmp_path / "truth.txt", 1305031102 + np.arange(6) / 3
    photos = [replace(photo, name=f"{time:.6f}.png") for photo, time in zip(known().photos(), times, strict=True)]
    scene = result(photos=photos, dense=False)
    write_tum(path, np.r_[times + 0.004, times + 0.1], np.r_[POSES, POSES[::-1]], "twice as many poses")
    assert equiview.evaluate(scene, path)["ate"] < 1e-9
    write_tum(path, np.arange(1.0, 7), POSES, "counted from 1, and the names from 0")
    by_order = equiview.evaluate(result(dense=False), path)
    assert by_order["ate"] < 1e-9 and "by their order" in by_order.notes[0]
    write_tum(path, np.arange(5.0), POSES[:5], "neither")
    with pytest.raises(InputError, match="cannot pair the result's 6 views with the truth's 5"):
        equiview.evaluate(scene, path)


def test_a_truth_of_other_photos_is_refused(files, tmp_path):
    photos = [replace(photo, name=f"other-{photo.name}") for photo in known().photos()]
    with pytest.raises(InputError, match=r"other-view0.png and view0.png"):
        equiview.evaluate(result(photos=photos), files / "truth")
    truth_folder(tmp_path, Shots(POSES, known().images, [depth.T for depth in known().depths]), LENS)
    with pytest.raises(InputError, match="another shape"):
        equiview.evaluate(result(), tmp_path)


def test_the_strict_auc_agrees_with_an_independent_scorer(tmp_path):
    pytest.importorskip("pycolmap")
    spec = importlib.util.spec_from_file_location("score", shared("tools/score.py"))
    spec.loader.exec_module(scorer := importlib.util.module_from_spec(spec))
    photo_set, rng = shared("data/photos/strecha-fountain-p11"), np.random.default_rng(0)
    views = []
    for frame in open_sequences(photo_set)[0].frames[1:]:
        error = make_poses(Rotation.from_rotvec(rng.normal(0, 0.004, 3)).as_matrix(), rng.normal(0, 0.02, 3))
        lens = equiview.Camera.centred(32, 32, 30)
        views.append(View.from_image(frame.name, lens, frame.world_from_camera @ error, np.zeros((32, 32, 3))))
    Scene(views, np.eye(3), np.zeros((3, 3), np.uint8)).save(tmp_path / "out")
    ours, theirs = equiview.evaluate(tmp_path / "out", photo_set), scorer.score(tmp_path / "out", photo_set)
    for limit in (1, 5, 30):
        assert ours[f"strict_auc@{limit}"] == pytest.approx(theirs[f"auc@{limit}"], abs=0.06)


def test_the_command_prints_a_table_and_writes_json(files, tmp_path, capsys):
    command = ["evaluate", files / "out", files / "path.txt", "--json", tmp_path / "scores.json"]
    assert status(*command) == 0
    assert "placed 6 of 6 views" in (table := capsys.readouterr().out) and "AUC@30" in table and "ATE" in table
    scores = json.loads((tmp_path / "scores.json").read_text())
    assert scores["total"]["metrics"]["auc@30"] == scores["sequences"][0]["metrics"]["auc@30"] == 100
    assert status(*command) == 2 and "already exists" in capsys.readouterr().err
    assert status(*command, "--overwrite") == 0
    assert status(*command[:-1], files / "out/report.json", "--overwrite") == 2
    assert status(*command[:3], "--views", 3) == 2 and "--views is for a run" in capsys.readouterr().err
