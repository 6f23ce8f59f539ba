"""The page's charts. Their labels come from this file, never from users."""

from io import StringIO
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from denoise.choices import KERNELS
from denoise.noise.defects import Defects
from denoise.report import words
from denoise.report.words import Record

_WINNER = "#c2410c"


def _chart(across: str, up: str) -> tuple[Figure, Any]:
    figure = Figure(figsize=(4.4, 3), layout="constrained")
    axes = figure.add_subplot(xlabel=across, ylabel=up)
    axes.set_prop_cycle(color=["#1d4ed8", "#047857", "#7e22ce", "#525252"])
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return figure, axes


def sigma_chart(record: Record, measure: str) -> Figure:
    """Distance or PSNR against σ, with the best σ marked."""
    figure, axes = _chart("kernel width σ", {"distance": "distance", "psnr": "validation PSNR (dB)"}[measure])
    runs, chosen = words.curves(record), record["chosen"]
    for run in runs:
        label = {"svr": "SVR", "rbf": "RBF"}[run[0]["method"]]
        axes.plot([t["sigma"] for t in run], [t[measure] for t in run], "o-", markersize=4, label=label)
    if marked := _marked(runs, chosen):
        label = "chosen" if (marked["method"], marked["sigma"]) == (chosen["method"], chosen["sigma"]) else "best"
        ring = {"markersize": 12, "fillstyle": "none", "mew": 2, "c": _WINNER}
        axes.plot(marked["sigma"], marked[measure], "o", label=f"{label}: σ = {marked['sigma']:g}", **ring)
    # Only a search trial can be set against the curve; a whole model has further stages.
    if not chosen["sigma"] and runs and chosen["complete"] == runs[0][0]["complete"]:
        label = f"chosen: {chosen['kernel']} kernel" if chosen["kernel"] in KERNELS else "chosen: MLP"
        axes.axhline(chosen[measure], linestyle="--", c=_WINNER, label=label)
    axes.set_xscale("log")
    sigmas = [trial["sigma"] for run in runs for trial in run]
    if max(sigmas) < 300 * min(sigmas):
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
    axes.legend(frameon=False)
    return figure


def _marked(runs: list[list[Record]], chosen: Record) -> Record | None:
    """The winner's search trial, or where the winner has no σ, the best trial that has one."""
    trials = [trial for run in runs for trial in run]
    alike = [trial for trial in trials if (trial["method"], trial["sigma"]) == (chosen["method"], chosen["sigma"])]
    return min(alike or trials, key=lambda trial: trial["distance"], default=None)


def level_chart(noise: Record) -> Figure:
    """The noise's standard deviation against brightness."""
    figure, axes = _chart("clean pixel value", "noise level (sd)")
    for name, levels in zip(("luma", "red - blue", "green - magenta"), noise["levels"], strict=False):
        axes.plot(noise["values"], levels, label=name)
    axes.set_ylim(0, 1.15 * max(map(max, noise["levels"])))
    if len(noise["levels"]) > 1:
        axes.legend(frameon=False)
    return figure


def correlation_chart(noise: Record) -> Figure:
    """How alike the noise of nearby pixels is."""
    figure, axes = _chart("pixels apart", "correlation of the noise")
    for name, values in zip(("along rows", "down columns"), noise["correlation"], strict=True):
        axes.plot([1, *values], "o-", markersize=4, label=name)
    axes.legend(frameon=False)
    return figure


def defect_chart(defects: Defects) -> Figure:
    """Where on the sensor the defects are."""
    figure, axes = _chart("column", "row")
    axes.plot(*defects.positions.T[::-1], "s", markersize=2, c=_WINNER, rasterized=len(defects.positions) > 2000)
    axes.set(xlim=(0, defects.width), ylim=(defects.height, 0), aspect="equal")
    return figure


def svg(figure: Figure) -> str:
    """A chart as an element to put in a page."""
    text = StringIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "denoise"}):
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return "<svg" + text.getvalue().partition("<svg")[2]
