"""The report's page."""

import html
import re

import numpy as np
import pytest
import tifffile
from browser import needs_chromium, probe
from scenery import ROOT, noisy, pairs, picture, run

import denoise
from denoise.report import charts
from denoise.report.page import write_page

OLD = ROOT / "tests/models/format-1"
HOSTILE = "<img src=x onerror=alert(1)> & $x$"
STEPS = """
const slider = page.querySelector("input");
slider.value = 20;
slider.dispatchEvent(new Event("input"));
return {
  width: page.documentElement.scrollWidth,
  sides: [...page.images].map(image => [image.width, image.width % image.naturalWidth]),
  clip: view.getComputedStyle(page.querySelector(".compare img + img")).clipPath,
  charts: [...page.querySelectorAll("svg")].map(chart => chart.getBoundingClientRect().height),
  text: page.body.innerText,
  rows: [900, 1100].map(width => (resize(width), rows(".crops:first-of-type .crop"))),
};"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    for side, images in zip(("clean", "noisy"), pairs(), strict=True):
        (folder / side).mkdir()
        for k, pixels in enumerate(images):
            tifffile.imwrite(folder / side / f"{HOSTILE} {k}.tif", pixels * np.uint16(2) + 1100)
    run("calibrate", folder / "clean", folder / "noisy", "-o", folder / "m.npz", "--samples", 8000)
    return folder


def test_the_page_stands_alone_and_escapes_names(folder):
    page = (folder / "m.html").read_text(encoding="utf-8")
    assert HOSTILE not in page
    assert html.escape(HOSTILE) in page
    assert str(folder) not in page
    assert all(address.startswith(("data:", "#")) for address in re.findall(r'(?:src|href)="([^"]*)"', page))
    assert "validation score" in page
    assert "test score" not in page
    assert "stretched for display" in page


def test_the_model_alone_gives_all_but_the_crops(folder):
    run("report", folder / "m.npz", "-o", folder / "again.html")
    first, again = ((folder / name).read_text(encoding="utf-8") for name in ("m.html", "again.html"))
    assert "<img" not in again
    assert re.sub(r"\n<h2>Held-out crops.*?(?=\n\n<h2>Did)", "", first, flags=re.S) == again


@needs_chromium
def test_the_page_works_at_a_phones_width_and_a_laptops(folder):
    found = probe(folder / "m.html", STEPS)
    assert found["width"] <= 360
    assert found["sides"] == [[256, 0]] * 10
    assert found["rows"] == [2, 1]
    assert "20%" in found["clip"]
    assert len(found["charts"]) == 4
    assert min(found["charts"]) > 150
    assert HOSTILE in found["text"]
    assert "chosen: σ" in found["text"]


def test_a_notebook_shows_the_verdict_and_the_curve(folder, builtin):
    view = denoise.load(folder / "m.npz")._repr_html_()
    assert "Chosen: ε-SVR" in view
    assert "chosen: σ" in view
    assert "built-in model" in builtin._repr_html_()


def test_a_burst_shows_every_channel(tmp_path):
    scenes = picture("camera", side=128), picture("coffee", side=128)
    frames = [[noisy(scene, 10, 2 * t + c) for c, scene in enumerate(scenes)] for t in range(3)]
    tifffile.imwrite(tmp_path / "b.tif", np.array(frames), imagej=True, metadata={"axes": "TCYX"})
    run("calibrate", "--burst", "b.tif", "-o", "m.npz", "--sigma", 1, "--c", 0.001, "--samples", 1000, cwd=tmp_path)
    page = (tmp_path / "m.html").read_text(encoding="utf-8")
    assert re.findall(r'<h3>Channel (.)</h3>\n<div class="crops">', page) == ["1", "2"]
    assert re.findall(r'<img [^>]* width="(\d+)"', page) == ["256"] * 10
    assert re.search(r"rotation</th>.*moved</th>.*>0°</td>.*>0.0%</td>", page, re.S)


def test_old_records_render_and_the_best_sigma_is_marked_when_another_kernel_wins(tmp_path):
    model = denoise.load(OLD / "book-svr.npz")
    first = model.report["chosen"]
    linear = first | {"kernel": "linear", "sigma": None, "distance": 1}
    curve = [first | {"sigma": sigma, "distance": distance} for sigma, distance in ((0.1, 9), (3, 2), (100, 9))]
    model.report.update(chosen=linear, trials=[*curve, linear])
    labels = charts.sigma_chart(model.report, "psnr").axes[0].get_legend_handles_labels()[1]
    assert labels == ["SVR", "best: σ = 3", "chosen: linear kernel"]
    write_page(tmp_path / "m.html", model, "m.npz")
    assert "two flat arms" in (tmp_path / "m.html").read_text(encoding="utf-8")
