"""The preview's page, and that it shows what `apply` would write."""

import html
import re
import shlex
from base64 import b64decode
from io import BytesIO

import numpy as np
import pytest
import tifffile
from browser import needs_chromium, probe
from PIL import Image, ImageOps
from scenery import noisy, picture, run
from skimage import data

from denoise.previewing import choose_boxes

NAME = "-it's <b>$HOME `x` <!--<script>.png"
HELPERS = """
const crops = kind => [...page.querySelectorAll("canvas." + kind)].map(canvas => canvas.toDataURL());
async function set(values) {
  const command = page.querySelector("#command");
  const changed = new Promise(done => new MutationObserver(done).observe(command, {childList: true}));
  for (const [id, value] of Object.entries(values)) {
    page.getElementById(id).value = value;
    page.getElementById(id).dispatchEvent(new Event("input", {bubbles: true}));
  }
  await changed;
  return {command: command.textContent, noisy: crops("noisy"), denoised: crops("denoised"), removed: crops("removed")};
}
const places = [...page.querySelectorAll("#whole span")].map(box => [box.style.top, box.style.left].map(parseFloat));
"""


def pixels(address):
    return np.asarray(Image.open(BytesIO(b64decode(address.partition(",")[2]))))[..., :3].astype(int)


def differences(addresses, places, whole):
    """Between each crop on the page and that part of a whole picture."""
    for address, place in zip(addresses, places, strict=True):
        shown = pixels(address)
        top, left = np.rint(np.multiply(place, whole.shape[:2]) / 100).astype(int)
        yield from np.abs(
            shown - np.atleast_3d(whole)[top : top + shown.shape[0], left : left + shown.shape[1]]
        ).ravel()


@pytest.fixture(scope="module")
def photo(tmp_path_factory):
    """A photo that the camera took on its side, with its preview."""
    path, exif = tmp_path_factory.mktemp("preview") / NAME, Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(noisy(data.chelsea()[:290, :420], 12)).save(path, exif=exif)
    done = run("preview", "--level", 12, "--", NAME, cwd=path.parent)
    assert done.stdout == NAME.replace(".png", ".preview.html\n")
    return path


def test_the_page_stands_alone_and_is_not_replaced(photo):
    page = photo.with_suffix(".preview.html").read_text(encoding="utf-8")
    assert "<b>$HOME" not in page
    assert NAME in html.unescape(page)
    assert str(photo.parent) not in page
    assert all(address.startswith("data:") for address in re.findall(r'(?:src|href)="([^"]*)"', page))
    assert "already exists" in run("preview", photo, status=1).stderr
    assert "-o names the page" in run("preview", photo, "-o", photo, "--overwrite", status=2).stderr
    assert "is a folder" in run("preview", photo.parent, status=2).stderr


@needs_chromium
def test_the_crops_are_what_the_command_on_the_page_writes(photo):
    steps = """
    const states = [await set({luma: 20}), await set({luma: 7, chroma: 16}), await set({luma: 10, chroma: 21})];
    const off = await set({luma: 0, chroma: 0});
    const width = () => page.querySelector("canvas").getBoundingClientRect().width;
    await set({zoom: 1, split: 20, luma: 20});
    const zooms = [width()], clip = view.getComputedStyle(page.querySelector(".denoised")).clipPath;
    await set({zoom: 2, luma: 20});
    const phone = page.documentElement.scrollWidth;
    resize(1100);
    return {states, off, places, zooms: [...zooms, width()], clip, phone, rows: rows(".crop")};
    """
    found = probe(photo.with_suffix(".preview.html"), HELPERS + steps)
    assert (found["zooms"], found["rows"], len(found["places"])) == ([128, 256], 1, 4)
    assert found["phone"] <= 360
    assert "20%" in found["clip"]
    assert found["off"]["denoised"] == found["off"]["noisy"]
    assert np.ptp(pixels(found["off"]["removed"][0])) == 0 < np.ptp(pixels(found["states"][0]["removed"][0]))

    flags = [[], ["--luma", "0.35", "--chroma", "0.8"], ["--luma", "0.5", "--chroma", "2"]]
    for state, own in zip(found["states"], flags, strict=True):
        words = shlex.split(state["command"])
        assert words == ["denoise", "apply", f"./{NAME}", "--level", "12.0", *own]
        run(*words[1:], "-o", "result.png", "--overwrite", cwd=photo.parent)
        result = np.asarray(ImageOps.exif_transpose(Image.open(photo.with_name("result.png"))))
        apart = np.fromiter(differences(state["denoised"], found["places"], result), int)
        # Between the strengths that were denoised, a value that is nearly a half may round the other way.
        assert apart.max() <= 1
        assert apart.mean() < (0.02 if own else 1e-4)


@needs_chromium
def test_a_stack_is_scrubbed_in_each_channel(tmp_path):
    scenes = picture("camera", side=64), picture("coffee", side=64)
    stack = np.array([[noisy(scene, 15, 2 * t + c) for c, scene in enumerate(scenes)] for t in range(3)])
    tifffile.imwrite(tmp_path / "s.tif", stack, imagej=True, metadata={"axes": "TCYX"})
    run("preview", "s.tif", "-o", "page.html", cwd=tmp_path)
    run("apply", "s.tif", "--strength", 0.5, cwd=tmp_path)
    steps = """const states = [await set({luma: 10, place: 0}), await set({channel: 1, place: 2})];
    return {states, chroma: !!page.querySelector("#chroma"), text: page.body.innerText};"""
    found = probe(tmp_path / "page.html", HELPERS + steps)
    assert not found["chroma"]
    assert "T 3 of 3" in found["text"]
    result = tifffile.imread(tmp_path / "s.denoised.tif")
    for state, index in zip(found["states"], [(0, 0), (2, 1)], strict=True):
        assert state["command"] == "denoise apply s.tif --strength 0.5"
        assert np.abs(pixels(state["denoised"][0])[..., 0] - result[index]).mean() < 0.02
        np.testing.assert_array_equal(pixels(state["noisy"][0])[..., 0], stack[index])


def test_dim_blank_and_holed_pictures_have_a_page(tmp_path):
    holed = noisy(picture(side=96), 10) * np.float32(1e-4)
    holed[:9, :9], holed[50, 50] = np.nan, np.inf
    for name, array in {"holed": holed, "blank": np.zeros((3, 300), np.uint16)}.items():
        np.save(tmp_path / f"{name}.npy", array)
        run("preview", f"{name}.npy", cwd=tmp_path)
        assert not re.search("NaN[,}]|Infinity[,}]", (tmp_path / f"{name}.preview.html").read_text("utf-8"))
    assert "stretched for display" in (tmp_path / "holed.preview.html").read_text("utf-8")
    assert "nothing was filtered" in (tmp_path / "blank.preview.html").read_text("utf-8")


def test_crops_are_chosen_for_what_their_names_say():
    scene = np.full((768, 1280), 120.0)
    scene[:256, :256], scene[512:, 512:768] = 30, 220
    scene[256:512, 256:512] += np.kron(np.random.default_rng(0).normal(0, 30, (32, 32)), np.ones((8, 8)))
    image = noisy(scene, 8)
    image[:, 1024:] = 0  # padding is darker than any shadow, and shows nothing
    boxes = choose_boxes(image)
    assert scene[boxes["Texture"]].std() > 25
    assert (scene[boxes["Shadows"]].max(), scene[boxes["Highlights"]].min()) == (30, 220)
    assert np.ptp(scene[boxes["Flat area"]]) == 0
    assert all(side.start % 16 == 0 for box in boxes.values() for side in box)
