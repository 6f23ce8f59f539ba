"""The manual's commands and code run, in order, from the built wheel."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from scenery import ROOT, load, psnr, run, save

from denoise.cli import command

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """An environment in which the unpacked wheel comes before the checkout."""
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True)
    zipfile.ZipFile(next(folder.glob("*.whl"))).extractall(folder / "site")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {"PYTHONPATH": str(folder / "site"), "PATH": path}
    where = [sys.executable, "-c", "import denoise.shipped as s; print(s.SAMPLES)"]
    assert str(folder) in subprocess.check_output(where, cwd=folder, env=os.environ | environment, text=True)
    return environment


def test_the_wheel_calibrates_on_its_own_samples(wheel, tmp_path):
    save(tmp_path / "image.png", load(ROOT / "sample_images/try/noisy/camera.png"))
    assert "bundled sample images" in run("calibrate", "--sigma", 1, cwd=tmp_path, env=wheel).stderr
    assert "adapted" not in run("apply", "image.png", cwd=tmp_path, env=wheel).stderr
    assert psnr(load(ROOT / "sample_images/try/clean/camera.png"), load(tmp_path / "image.denoised.png")) > 25


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_examples_run(page, wheel, tmp_path):
    shutil.copytree(ROOT / "sample_images", tmp_path / "sample_images")
    for language, code in blocks(page):
        if language == "sh":  # the other lines install, test or benchmark
            arguments = ["sh", "-ec", "\n".join(line for line in code.splitlines() if line.startswith("denoise "))]
        else:
            arguments = [sys.executable, "-c", code]
        done = subprocess.run(arguments, cwd=tmp_path, env=os.environ | wheel, capture_output=True, text=True)
        assert done.returncode == 0, f"{code}\n{done.stderr}"


def test_the_reference_has_every_option():
    sections = (ROOT / "docs/reference.md").read_text(encoding="utf-8").split("\n## ")
    for name, subcommand in command.commands.items():
        section = next(text for text in sections if text.startswith(f"`denoise {name}"))
        options = {flag for parameter in subcommand.params for flag in parameter.opts if flag.startswith("--")}
        assert options <= set(re.findall(r"--[a-z-]+", section))


def test_links_lead_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8"))]
    assert links
    assert [link for page, link in links if not (page.parent / link).exists()] == []
