"""The report's page."""

import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
import tifffile
from scenery import pairs, run

HOSTILE = "<img src=x onerror=alert(1)> & $x$"
# Shows the page at a phone's width, moves the slider, and writes what it finds into its own body.
PROBE = """<iframe src="m.html" style="width:360px;height:700px;border:0"></iframe><script>
onload = () => {
  const page = frames[0].document, slider = page.querySelector("input");
  slider.value = 20;
  slider.dispatchEvent(new Event("input"));
  document.body.textContent = JSON.stringify({
    width: page.documentElement.scrollWidth,
    zooms: [...page.images].map(image => image.width / image.naturalWidth),
    clip: frames[0].getComputedStyle(page.querySelector(".compare img + img")).clipPath,
    charts: [...page.querySelectorAll("svg")].map(chart => chart.getBoundingClientRect().height),
    text: page.body.innerText,
  });
};
</script>"""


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


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_the_page_works_at_a_phones_width(folder):
    (folder / "probe.html").write_text(PROBE)
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", "--allow-file-access-from-files", "--dump-dom"]
    flags += [f"--user-data-dir={folder / 'profile'}", *["--no-sandbox"] * (os.geteuid() == 0)]
    done = subprocess.run(["chromium", *flags, (folder / "probe.html").as_uri()], capture_output=True, timeout=90)
    found = json.loads(html.unescape(re.search(r"<body>(.*)</body>", done.stdout.decode(), re.S)[1]))
    assert found["width"] <= 360
    assert found["zooms"] == [1] * 10
    assert "20%" in found["clip"]
    assert len(found["charts"]) == 4
    assert min(found["charts"]) > 150
    assert HOSTILE in found["text"]
    assert "chosen: σ" in found["text"]
