import csv
import json
from functools import partial

import numpy as np
import pytest
from scipy.io import savemat

from equiview import Camera, InputError, Shape, embed
from equiview.formats import colmap, named_arrays
from tests.command import status
from tests.embedding.views import views

TRUTH = views(points=30, band=40)
ROWS = [(f"v{k}", f"p {n}", *map(repr, TRUTH.xy[k, n].tolist())) for n, k in np.argwhere(TRUTH.visible.T)]


def table(separator=",", header=("view", "point", "x", "y"), rows=ROWS):
    return "".join(separator.join(row) + "\n" for row in (header, *rows))


def written(folder, text, name="tracks.csv"):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / name


run = partial(status, "embed")


@pytest.mark.parametrize(
    "text",
    {
        "plain": table(),
        "semicolons and decimal commas": table(";").replace(".", ","),
        "quoted decimal commas": table(rows=[[f'"{cell.replace(".", ",")}"' for cell in row] for row in ROWS]),
        "tabs": table("\t"),
        "aligned with spaces": table("   ").replace("p ", "p"),
        "byte-order mark and CRLF": "\ufeff" + table().replace("\n", "\r\n"),
        "other case and order": table(
            ", ", ("Y", "note", "POINT", "View ", "x"), [(y, "", n, k, x) for k, n, x, y in ROWS]
        ),
        "empty rows": table().replace("\n", "\n\n,,,\n"),
        "title": 'Tracks, "day 3\nview,point\n\n' + table(),
        "one label in two spellings": table().replace("v1,", "1,").replace("\n1,", "\n1.0,", 5),
        "accents in two spellings": table().replace("v1,", "\xe9,").replace("\xe9", "e\u0301", 5),
        "header as a comment": "# " + table(),
        "hidden points": table() + "v0,p 0,,\nv1,p 0,NaN,NaN\n",
        "weights": table(",", ("view", "point", "x", "y", "weight"), [(*row, "2") for row in ROWS]) + "v0,p 0,9,9,0\n",
    }.items(),
    ids=lambda item: item[0],
)
def test_tables_as_people_save_them(tmp_path, text):
    np.testing.assert_array_equal(embed(written(tmp_path, text[1])).points, embed(TRUTH.tracks()).points)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (table() + "v0,q,1.5,oops\n", "line 122 has 'oops' for y"),
        (table() + "v0,q,1.5\n", "line 122 has no y"),
        (table() + "v0,q,1.5,\n", "line 122 has no y"),
        (table() + ",q,1.5,2\n", "line 122 has no view"),
        (table() + "v0,q,1,5,2,5\n", "line 122 has more cells"),
        (table(";") + "v0;q;1,234;2\n", "both points and commas .*'1,234' on line 122"),
        (table() + "v0,q,1,2\nv0,q,1,3\n", "point q in view v0 is given twice"),
        ("view;point;x;y\n0;0;987;1,234\n", "'1,234' on line 2 could be a fraction or a number of thousands"),
        (table() + "v0,q,inf,2\n", "point q in view v0 has an infinite position"),
        (table().replace("point", "id"), "lacks point"),
        (table().replace("x,y", "x,y,X", 1), "two columns named x"),
        (table().encode("utf-16"), "not UTF-8"),
        ("view,point,x,y\n", "no observations"),
    ],
    ids=lambda value: value if len(value) < 60 else "",
)
def test_a_bad_table_gets_its_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        embed(written(tmp_path, text))


def distance_rows():
    distances = TRUTH.distances()
    places = np.argwhere(np.triu(distances > 0))
    return [(str(k), str(i), str(j), repr(distances[k, i, j].item())) for k, i, j in places]


def test_a_table_of_distances(tmp_path):
    text = table(";", ("View", "From", "To", "Distance"), distance_rows()).replace(".", ",")
    shape = embed(written(tmp_path, text + "0;1;0;\n"))
    assert shape.labels.points == [str(point) for point in range(30)]
    assert TRUTH.errors(shape.points).max() < 1e-9
    for rows, cause in {"0;a;b;1\n0;a;b;2\n": "also given as", "0;a;b;1\n0;b;a;2\n": "a and b is 1 one way"}.items():
        with pytest.raises(InputError, match=cause):
            embed(written(tmp_path, text + rows))


def test_projections_find_their_views_by_label_after_a_trip_through_the_result(tmp_path):
    path = written(tmp_path, table().replace("v0", "+x").replace("v1", "-y"))
    embed(path).save(tmp_path / "out")
    assert Shape.load(tmp_path / "out").labels == embed(path).labels
    assert TRUTH.errors(embed(path, projections=tmp_path / "out/projections.csv").points).max() < 1e-9


def layouts():
    tracks, seen = TRUTH.tracks(), TRUTH.visible
    x, y = np.where(seen, TRUTH.xy.transpose(2, 0, 1), np.nan)
    interleaved = np.stack([x, y], 1).reshape(10, -1)
    return {
        "columns": {"view": tracks.view, "point": tracks.point, "xy": tracks.xy},
        "x and y": {"Xs": x, "Ys": y},
        "interleaved": {"W": interleaved},
        "stacked": {"M": np.vstack([x, y])},
        "masked": {"M": np.nan_to_num(interleaved), "W": np.repeat(seen, 2, axis=0)},
    }


@pytest.mark.parametrize("suffix", [".npz", ".mat"])
@pytest.mark.parametrize("layout", layouts())
def test_arrays_in_every_layout(tmp_path, suffix, layout):
    path, arrays = tmp_path / f"tracks{suffix}", layouts()[layout]
    np.savez(path, **arrays) if suffix == ".npz" else savemat(path, arrays)
    np.testing.assert_array_equal(embed(path).points, embed(TRUTH.tracks()).points)


@pytest.mark.parametrize("band", [20, None])
@pytest.mark.parametrize("stacked", [False, True])
def test_the_layout_of_a_matrix_without_gaps_is_found(tmp_path, stacked, band):
    truth = views(points=30, count=6, seen_in=6, band=band)
    savemat(tmp_path / "m.mat", {"M": truth.xy.transpose((2, 0, 1) if stacked else (0, 2, 1)).reshape(12, 30)})
    assert truth.errors(embed(tmp_path / "m.mat").points).max() < 1e-9


def test_distances_with_flags_and_projections(tmp_path):
    arrays = {"visible": TRUTH.visible, "projections": TRUTH.projections}
    np.savez(tmp_path / "d.npz", distances=np.nan_to_num(TRUTH.distances()), **arrays)
    np.testing.assert_array_equal(embed(tmp_path / "d.npz").points, embed(TRUTH.distances(), **arrays).points)


def test_bad_array_files_get_their_cause(tmp_path, monkeypatch):
    np.savez(tmp_path / "pickled.npz", distances=np.array([{}]))
    np.savez(tmp_path / "other.npz", stuff=np.ones(3))
    np.savez(tmp_path / "large.npz", distances=np.ones((3, 9, 9)))
    monkeypatch.setattr(named_arrays, "MAX_ENTRIES", 100)
    written(tmp_path, "text", "broken.mat")
    causes = {
        "pickled.npz": "pickle",
        "other.npz": "holds: stuff",
        "large.npz": "243 entries",
        "broken.mat": "cannot read",
    }
    for name, cause in (causes | {"absent.mat": "cannot read", "absent.csv": "cannot read", "": "no COLMAP"}).items():
        with pytest.raises(InputError, match=cause):
            embed(tmp_path / name)


def test_a_colmap_model_gives_only_its_tracks(tmp_path):
    truth = views().through_pinholes(2)
    images = [colmap.Image(f"{view}.jpg", Camera.centred(1000, 800, 123), np.eye(4)) for view in range(5)]
    model = colmap.Model(images, np.zeros((150, 3)), np.zeros((150, 3), np.uint8), truth.tracks())
    colmap.write_model(tmp_path / "sparse/0", model, np.zeros(600))
    shape = embed(tmp_path)
    assert shape.labels.view(2) == "2.jpg" and shape.cameras[0].fx == pytest.approx(800)


@pytest.mark.parametrize("pinhole", [False, True])
def test_a_shape_survives_its_folder(tmp_path, pinhole):
    truth = (views(count=6).through_pinholes(2) if pinhole else views(count=6)).mismatched(0.05)[0]
    truth.visible[2, 3:] = False
    shape = embed(truth.tracks())
    shape.save(tmp_path / "out")
    loaded = Shape.load(tmp_path / "out")
    assert len(shape.rejected) and shape.findings
    for name in vars(shape).keys() - {"labels"}:
        np.testing.assert_equal(getattr(loaded, name), getattr(shape, name))


def test_the_command_writes_a_folder_whose_projections_it_reads(tmp_path, capsys):
    path = written(tmp_path, table().replace("p 0,", "=1+1,") + "v0,lone,1,2\n")
    assert run(path, "-o", tmp_path / "out") == 0
    assert "Good: placed 30 of 31 points and 5 of 5 views" in capsys.readouterr().out
    report = json.loads((tmp_path / "out/report.json").read_text())
    assert report["files"] == ["points.csv", "points.ply", "preview.png", "projections.csv", "rejected.csv"]
    rows = list(csv.reader((tmp_path / "out/points.csv").read_text().splitlines()))
    assert rows[0][:4] == ["point", "x", "y", "z"] and rows[1][0] == "'=1+1" and rows[-1][:2] == ["lone", "nan"]

    assert run(path, "-o", tmp_path / "out") == 2
    assert run(path, "-o", tmp_path / "again", "--projections", tmp_path / "out/projections.csv") == 0
    assert TRUTH.errors(Shape.load(tmp_path / "again").points[:30]).max() < 1e-9


def test_the_command_tells_bad_input_from_input_that_determines_nothing(tmp_path, capsys):
    path = written(tmp_path, table(rows=[row for row in ROWS if row[0] in ("v0", "v4")]))
    assert run(path, "-o", tmp_path / "out") == 1
    assert run(path, "-o", tmp_path / "out", "--image-size", "big") == 2
    assert "two orthographic views" in capsys.readouterr().err and not (tmp_path / "out").exists()
