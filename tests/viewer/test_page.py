"""The page in a real browser, judged by what it draws."""

import base64
import io
import json
import os
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from scipy.spatial.transform import Rotation

import equiview
from equiview import Camera, Scene, View, synthetic
from equiview.capture import read_capture
from equiview.geometry import Similarity, transform_points
from equiview.viewer.exhibit import Exhibit
from equiview.viewer.page import Budget, write_page
from tests.known_capture import known
from tests.viewer.results import dense_scene, renamed, shape

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
SOFTWARE = ["--disable-gpu", "--enable-unsafe-swiftshader", "--no-first-run"]
MARKUP = ['</script><img src=x onerror="document.title=1">', "<!--<script>", "$data &amp; 写真\u2028.jpg"]
WIDTH, HEIGHT = 660, 420


@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE + SOFTWARE)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a result's page. Every test also checks that the page raised no error and asked for nothing."""
    contexts, complaints = [], []

    def visit(result, name="scene.html", **options):
        path = tmp_path / name
        if not path.exists():
            equiview.export(result, path)
        options = {
            "reduced_motion": "reduce",
            "offline": True,
            "viewport": {"width": WIDTH, "height": HEIGHT},
        } | options
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("pageerror", complaints.append)
        page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
        page.on("request", lambda r: r.url.startswith(("blob:", "data:", path.as_uri())) or complaints.append(r.url))
        page.goto(path.as_uri())
        settle(page)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert not complaints


def settle(page):
    page.wait_for_selector("#canvas[aria-busy=false]")


def drawn(page):
    """The canvas as RGBA, transparent where nothing is drawn."""
    settle(page)
    url = page.evaluate("document.getElementById('canvas').toDataURL()")
    return np.array(Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).convert("RGBA"), int)


def covered(page):
    return np.count_nonzero(drawn(page)[..., 3])


def spot(picture, channel):
    """The middle (x, y) of the pixels of one pure colour."""
    y, x = np.nonzero(2 * picture[..., channel] - picture[..., :3].sum(-1) > 200)
    return np.array([x.mean(), y.mean()]) + 0.5


def spots(page):
    picture = drawn(page)
    return np.array([spot(picture, channel) for channel in range(3)])


def three_dots(camera=None, pose=None):
    """A red, a green and a blue point before one camera, and the pixels at which it sees them."""
    camera = camera or Camera.centred(120, 80, 100)
    pose = synthetic.look_at(np.array([0, -3.0, 1]), np.zeros(3)) if pose is None else pose
    pixels = np.array([[15.0, 20], [100, 12], [70, 65]])
    points = transform_points(pose, camera.rays(pixels) * [[2], [3], [2.5]])
    view = View.from_image("grey.jpg", camera, pose, np.full((80, 120, 3), 128, np.uint8))
    return Scene([view], points, 255 * np.eye(3, dtype=np.uint8)), pixels


def page_data(path):
    return json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', path.read_text("utf-8"))[1])


@pytest.mark.parametrize("turn", [(0, 0, 0), (np.pi, 0, 0), (0.4, -2, 1)])
def test_through_a_camera_points_fall_on_their_pixels(visit, turn):
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_rotvec(turn).as_matrix(), (5e5, 5e6, 300)
    scene, pixels = three_dots(Camera(120, 80, 90, 110, 50, 45), pose)
    page = visit(replace(scene, report=replace(scene.report, up="gps")))
    page.get_by_role("button", name="grey.jpg").click()
    found, box = spots(page), page.locator("#photo").bounding_box()
    expected = pixels / (120, 80) * (box["width"], box["height"]) + (box["x"], box["y"])
    np.testing.assert_allclose(found, expected, atol=1)


def test_through_a_camera_the_cloud_looks_like_the_photo(visit):
    scene = dense_scene().moved(Similarity(40.0, Rotation.from_rotvec([1, 2, 3]).as_matrix(), np.ones(3)))
    page = visit(replace(scene, report=replace(scene.report, up="given")))
    page.keyboard.press("ArrowRight")
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#through-name")).to_have_text(scene.views[-1].name)
    picture, box = drawn(page), {key: round(value) for key, value in page.locator("#photo").bounding_box().items()}
    cloud = picture[box["y"] : box["y"] + box["height"], box["x"] : box["x"] + box["width"]]
    photo = np.array(Image.fromarray(scene.views[-1].image).resize((box["width"], box["height"])), int)
    solid = cloud[..., 3] == 255
    error, mirrored = (np.abs(cloud[..., :3] - image)[solid].mean() for image in (photo, photo[:, ::-1]))
    assert solid.mean() > 0.6
    assert error < mirrored / 3


def test_the_controls_change_what_is_drawn(visit):
    scene = dense_scene()
    page = visit(scene)
    with_cameras = covered(page)
    page.get_by_label("Cameras", exact=True).uncheck()
    everything = covered(page)
    assert with_cameras > everything > 0.1 * WIDTH * HEIGHT

    page.locator("#threshold").fill("98")
    confident = covered(page)
    assert 0 < confident < everything / 3
    expect(page.locator("#counts")).to_contain_text(f"{np.sum(scene.confidence >= 0.98):,} of {len(scene.points):,}")
    page.locator("#size").fill("1")
    assert covered(page) > 2 * confident

    page.locator("#colour").select_option("confidence")
    picture = drawn(page)
    assert picture[picture[..., 3] == 255, :3].std(0).max() < 5  # All that are left are equally confident.


def test_the_near_walls_of_a_room_are_left_out(visit):
    inward = Rotation.random(4000, rng=0).apply([0, 0, 1])
    colors = np.where(inward[:, 2:] < 0, [255, 0, 0], [0, 0, 255]).astype(np.uint8)  # A red ceiling, a blue floor.
    page = visit(Scene([], -inward, colors, inward, np.ones(4000)))
    red, _, blue = drawn(page)[..., :3].sum((0, 1))
    assert blue > red
    page.get_by_label("Hide back faces").uncheck()
    red, _, blue = drawn(page)[..., :3].sum((0, 1))
    assert red > blue


def drag(page, start, offset, **button):
    page.mouse.move(*start)
    page.mouse.down(**button)
    page.mouse.move(*np.add(start, offset).tolist())
    page.mouse.up(**button)


def test_the_mouse_pans_zooms_centres_and_orbits(visit):
    page = visit(replace(three_dots()[0], views=[]))
    page.locator("summary").click()
    home, middle = spots(page), np.array([WIDTH, HEIGHT]) / 2
    drag(page, middle, (20, 10), button="right")
    np.testing.assert_allclose((spots(page) - home).mean(0), (20, 10), atol=3)

    for _ in range(3):
        page.dispatch_event("#canvas", "wheel", {"deltaY": 300, "clientX": middle[0], "clientY": middle[1]})
    assert np.ptp(spots(page), axis=0).sum() < 0.5 * np.ptp(home, axis=0).sum()

    page.mouse.dblclick(*spots(page)[2])
    before = spots(page)
    drag(page, middle, (30, 15))
    after = spots(page)
    np.testing.assert_allclose([before[2], after[2]], [middle, middle], atol=1)
    assert np.linalg.norm(after - before) > 10

    page.locator("summary").click()
    page.get_by_role("button", name="Reset view").click()
    np.testing.assert_allclose(spots(page), home, atol=0.1)


def test_fingers_pinch_and_tap_a_camera(visit):
    page = visit(three_dots()[0], has_touch=True, reduced_motion="no-preference")
    page.locator("summary").tap()
    home, touch = spots(page), page.context.new_cdp_session(page)
    for kind, gap in [("touchStart", 100), ("touchMove", 50), ("touchEnd", 50)]:
        fingers = [{"x": WIDTH / 2 + side * gap, "y": HEIGHT / 2} for side in (-1, 1)]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    pinched = spots(page)
    assert np.ptp(pinched[:, 0]) / np.ptp(home[:, 0]) == pytest.approx(0.5, abs=0.1)

    y, x = np.nonzero(np.abs(drawn(page) - (128, 128, 128, 255)).max(-1) < 3)  # The photo in the camera's outline.
    page.touchscreen.tap(x.mean(), y.mean())
    expect(page.locator("#photo")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.locator("#photo")).to_be_hidden()
    np.testing.assert_allclose(spots(page), pinched, atol=0.1)


def test_names_stay_text(visit):
    title = "a&amp;b $script" + "<i>" * (os.name == "posix")
    page = visit(renamed(dense_scene(), MARKUP), f"{title}.html")
    for index, name in enumerate(MARKUP):
        page.locator("#strip button").nth(index).click()
        assert page.locator("#through-name").text_content() == name
    assert page.title() == page.locator("h1").text_content() == title
    assert page.locator("img").count() == len(MARKUP) + 1


def test_an_orthographic_view_shows_its_projection_and_points_show_their_labels(visit):
    given = shape("orthographic", ["plain", "lost", *MARKUP])
    page = visit(given)
    page.locator("summary").click()
    expect(page.locator("#strip button")).to_have_text(["a", "c"])
    page.get_by_role("button", name="c", exact=True).click()
    y, x = np.nonzero(drawn(page)[..., 3])
    seen, expected = np.column_stack([x, y]), given.points[given.placed] @ given.projections[2].T
    scale = (np.ptp(seen, axis=0) - 10).sum() / np.ptp(expected, axis=0).sum()  # A dot is 10 pixels wide.
    pixels = scale * (expected - expected.min(0)) + seen.min(0) + 5
    for pixel, label in zip(pixels, ["plain", *MARKUP], strict=True):
        page.mouse.move(*pixel)
        assert page.locator("#tip").text_content() == label


def test_a_page_keeps_to_its_budget_and_says_so(visit, tmp_path):
    scene = dense_scene()
    write_page(tmp_path / "scene.html", Exhibit.of(scene), "small", Budget(points=5000, pixels=6000))
    expect(visit(scene).locator("#counts")).to_contain_text(f"5,000 of {len(scene.points):,} points")
    assert sum(np.prod(view["size"]) for view in page_data(tmp_path / "scene.html")["views"]) < 6300


def test_photos_leave_their_tags_behind(tmp_path):
    tags = Image.Exif()
    tags[0x013B] = "The Artist"
    tags.get_ifd(0x8825)[2] = (48.0, 51.0, 29.0)
    for index, image in enumerate(known().images):
        Image.fromarray(image).save(tmp_path / f"{index}.jpg", exif=tags, comment="The Artist")
    equiview.export(known().scene(read_capture([tmp_path]).photos), tmp_path / "scene.html")
    photos = [base64.b64decode(view["photo"]) for view in page_data(tmp_path / "scene.html")["views"]]
    assert len(photos) == 6
    assert not any(b"Artist" in photo or Image.open(io.BytesIO(photo)).getexif() for photo in photos)
