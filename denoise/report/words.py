"""What the terminal and the page both say."""

from itertools import groupby
from typing import Any

from denoise.model.model import Model

Record = dict[str, Any]

TRIAL_HEADINGS = ("method", "kernel", "setting", "σ", "distance", "PSNR", "size", "fit s", "MP/s")
_NAMES = {"svr": "ε-SVR", "mlp": "MLP", "rbf": "RBF network"}
_SYMBOLS = {"epsilon": "ε", "c": "C", "centres": "centres", "decay": "decay", "degree": "p", "slope": "β"}
_FORMS = {
    "book": "As in the book, it sees each pixel's raw 5×5 patch.",
    "pilot": "It corrects the estimate of a pilot network that was trained beforehand. Unlike the book's, it sees "
    "5×5 patches of that estimate and its residual, and a kernel compares six numbers that describe them.",
    "cascade": "Unlike the book's, it works in stages from coarse to fine, and a kernel compares five numbers that "
    "describe a patch. Nothing of the filter was trained beforehand.",
}
_STAGES = {
    "none": "It did not improve on the pilot, so the model is the pilot alone, told your device's noise.",
    "shipped": "It did not improve on the shipped SVR, so the model has that one, and your device's noise.",
    "builtin": "It did not improve on the built-in model, so this model does what that does.",
}
_UNDERSTATED = "They rank settings correctly, but understate the true gain."
_SCORES = {
    "burst": "A burst has no clean image: these scores compare each frame with the other frames, whose own "
    f"noise no filter can remove. {_UNDERSTATED}",
    "neighbours": "There is no clean image: these scores compare each plane with the mean of the two beside it "
    f"(Noise2Noise), whose own noise no filter can remove. {_UNDERSTATED}",
    "recorrupted": "There is no clean image: these scores compare each image plus simulated noise with the same image "
    f"less that noise (recorrupted pairs), and are as right as the measured noise is. {_UNDERSTATED}",
}


def setting(trial: Record) -> str:
    """The hyperparameters other than the kernel and σ."""
    parts = [f"hidden {','.join(map(str, trial['hidden']))}"] if trial["hidden"] else []
    return ", ".join(parts + [f"{s} {trial[name]:g}" for name, s in _SYMBOLS.items() if trial[name] is not None])


def _family(trial: Record) -> tuple[bool, int, str, str]:
    return trial["complete"], list(_NAMES).index(trial["method"]), trial["kernel"] or "", setting(trial)


def ordered(record: Record) -> list[Record]:
    """The trials with like ones together, by rising σ."""
    return sorted(record["trials"], key=lambda trial: (_family(trial), trial["sigma"] or 0))


def curves(record: Record) -> list[list[Record]]:
    """Runs of trials that differ only in σ."""
    runs = [list(run) for _, run in groupby(ordered(record), _family)]
    return [run for run in runs if len(run) > 1 and run[0]["sigma"]]


def trial_cells(trial: Record, record: Record) -> tuple[str, ...]:
    """One row under `TRIAL_HEADINGS`."""
    return (
        f"{trial['method']} (whole)" if trial["complete"] and not record["book"] else trial["method"],
        trial["kernel"] or "-",
        setting(trial),
        f"{trial['sigma']:g}" if trial["sigma"] else "-",
        f"{trial['distance']:.3f}",
        f"{trial['psnr']:.2f}",
        f"{trial['size']:d}",
        f"{trial['seconds']:.1f}",
        f"{trial['speed']:.2f}",
    )


def model_name(trial: Record, book: bool = False) -> str:
    """Such as "ε-SVR with a Gaussian kernel, σ = 1"."""
    name = f"the book's {_NAMES[trial['method']]}" if book else _NAMES[trial["method"]]
    if trial["hidden"]:
        return f"{name} with {' and '.join(map(str, trial['hidden']))} hidden units"
    kernel = str(trial["kernel"]).replace("gaussian", "Gaussian")
    detail = f"{trial['size']} centres" if trial["method"] == "rbf" else f"a {kernel} kernel"
    return f"{name} with {detail}" + (f", σ = {trial['sigma']:g}" if trial["sigma"] else "")


def verdict(record: Record) -> list[str]:
    """The model, its gain and its speed, and whether calibration paid off. Records of format 1 lack some keys."""
    validation = record["validation"]
    model, noisy = validation["model"], validation["noisy"]
    gain = model["psnr"] - noisy["psnr"]
    lines = [
        f"Chosen: {model_name(model, record['book'])}.",
        _FORMS["book" if record["book"] else "pilot" if record.get("pilot") else "cascade"],
        f"It {'gains' if gain >= 0 else 'loses'} {abs(gain):.2f} dB on held-out pixels, from {noisy['psnr']:.2f} dB "
        f"to a validation score of {model['psnr']:.2f} dB, at {model['speed']:.2g} MP/s on one core.",
    ]
    rivals = {
        name: validation.get(key) for key, name in (("pilot", "the pilot alone"), ("builtin", "the built-in model"))
    }
    if record["baselines"]:
        rival = max(record["baselines"], key=lambda baseline: baseline["psnr"])
        rivals[f"the best classical filter here ({rival['name']})"] = rival
    leads = [(model["psnr"] - score["psnr"], name) for name, score in rivals.items() if score]
    if leads:
        lines.append(f"That is {'; '.join(f'{_standing(lead)} {name}' for lead, name in leads)}.")
    remarks = (
        _STAGES.get(record.get("stages", "")),
        _SCORES.get("burst" if record["burst"] else record.get("score", "")),
    )
    return lines + [remark for remark in remarks if remark]


def _standing(lead: float) -> str:
    if round(lead, 2) == 0:
        return "level with"
    return f"{abs(lead):.2f} dB {'ahead of' if lead > 0 else 'behind'}"


def comparison(record: Record) -> list[Record]:
    """The scores on the held-out pixels, with their names: this model first, and the noisy input last."""
    validation = record["validation"]
    names = {"model": "This model", "pilot": "The pilot alone, told your noise", "builtin": "The built-in model"}
    own = [validation[key] | {"name": name} for key, name in names.items() if validation.get(key)]
    classical = sorted(record["baselines"], key=lambda baseline: -baseline["psnr"])
    return [*own, *classical, validation["noisy"] | {"name": "The noisy input"}]


def sample_remarks(record: Record) -> list[str]:
    """A remark if fewer samples were used than were asked for."""
    wanted, used = record.get("samples"), record["validation"]["model"].get("samples")
    if not wanted or used > 0.95 * wanted:  # they are drawn at random, so their number is not exact
        return []
    return [f"Of the {wanted:,} samples asked for, {used:,} were used: the images or the solver's memory hold no more."]


def curve_remarks(record: Record) -> list[str]:
    """How to read the σ curve, and why the book's has two flat arms."""
    if not (runs := curves(record)):
        return []
    lines = ["σ is how unlike two patches may be and still count as similar. The lowest distance marks the best σ."]
    if record["book"] and any(run[0]["method"] == "svr" for run in runs):
        lines.append(
            "Far from the best σ the curve has two flat arms, because there the filter paints every pixel about the "
            "same grey. With a tiny σ, no new patch is near any support vector: every kernel value is 0, and only "
            "the constant term is left (overfitting). With a huge σ, all patches look alike: every kernel value is "
            "nearly 1, and the coefficients, which C bounds and which add up to 0, cancel (underfitting). "
            "Both arms lie at about the distance between the clean picture and a flat grey one."
        )
    return lines


def edge_remarks(record: Record) -> list[str]:
    """A remark if a better σ might lie beyond those that were tried."""
    chosen = record["chosen"]
    tried = {t["sigma"] for t in record["trials"] if t["method"] == chosen["method"] and t["sigma"]}
    if len(tried) < 2 or chosen["sigma"] not in (min(tried), max(tried)):
        return []
    side = "smaller" if chosen["sigma"] == min(tried) else "larger"
    return [f"The winner lies at the edge of the grid, so a {side} σ may be better: try some with --sigma."]


def corrections(model: Model) -> list[str]:
    """What was corrected in the calibration images, or found in them."""
    pairs, lines = model.report["pairs"], []
    if moved := [pair for pair in pairs if any(pair["shift"])]:
        worst = max(moved, key=lambda pair: abs(complex(*pair["shift"])))
        lines.append(
            f"Aligned {len(moved)} of {len(pairs)}; the largest shift was {abs(complex(*worst['shift'])):.3g} pixels, "
            f"in {worst['noisy'][0]}."
        )
    # Older records have none of these keys.
    if warped := [p for p in pairs if p.get("rotation") or p.get("zoom", 1) != 1 or p.get("distortion")]:
        worst = max(warped, key=lambda pair: abs(pair["rotation"]))
        lines.append(
            f"Corrected rotation, zoom or lens distortion in {len(warped)} of {len(pairs)}; {worst['noisy'][0]} had "
            f"{worst['rotation']:g}°, a zoom of {worst['zoom']:g} and {worst['distortion']:g} pixels of distortion."
        )
    if changed := [pair for pair in pairs if pair.get("moved")]:
        worst = max(changed, key=lambda pair: pair["moved"])
        lines.append(
            f"Left out what moved in {len(changed)} of {len(pairs)}; the most was {worst['moved']:.1%} "
            f"of {worst['noisy'][0]}."
        )
    if faults := [fault for pair in pairs for fault in pair.get("left_out", [])]:
        lines.append(f"Planes left out: {len(faults)}. The first: {faults[0]}.")
    if exposed := [pair for pair in pairs if (pair["gain"], pair["offset"]) != (1, 0)]:
        worst = max(exposed, key=lambda pair: abs(pair["gain"] - 1))
        lines.append(
            f"Matched the reference's exposure in {len(exposed)} of {len(pairs)}; the largest change was a gain "
            f"of {worst['gain']:.3f} with an offset of {worst['offset']:.3g}, for {worst['noisy'][0]}."
        )
    if model.calibration and (defects := model.calibration.defects):
        lines.append(f"Fixed defects in frames of {defects.width}×{defects.height}: {len(defects.positions)}.")
    return lines


def impulses(noise: Record) -> str:
    """What was learned about one channel's impulses."""
    shares = {"black": noise["pepper"], "white": noise["salt"], "of any value": noise["wild"]}
    found = [f"{share:.1%} {kind}" for kind, share in shares.items() if share]
    return ", ".join(found) or ("a few hot pixels" if noise["hot"] else "none")
