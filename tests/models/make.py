"""Record models of the current format: python tests/models/make.py FOLDER

Run it once for each new format version. The folders of released versions never change.
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from scenery import noisy, pairs, peppered, picture, quick, save

SMALL = {"samples": 3000, "c": None, "sigma": None}
MODELS = {
    "svr": lambda: quick(*pairs(peppered), samples=3000),
    "mlp": lambda: quick(*pairs(), method="mlp", hidden=(8, 4), **SMALL),
    "rbf": lambda: quick(*pairs(), method="rbf", **SMALL | {"sigma": 1, "centres": 4}),
    "best": lambda: quick(*pairs(), method="mlp", effort="best", hidden=(8, 4), **SMALL),
    "colour": lambda: quick(*pairs(colour=True), samples=3000),
    "book-svr": lambda: quick(*pairs(), book=True, samples=200, c=None),
    "book-mlp": lambda: quick(*pairs(), book=True, method="mlp", hidden=8, **SMALL),
    "book-rbf": lambda: quick(*pairs(), book=True, method="rbf", **SMALL | {"sigma": 2, "centres": 20}),
}
INPUTS = {"svr": peppered(picture(side=96)), "colour": noisy(picture(colour=True, side=96))}

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    for name, make in MODELS.items():
        model, image = make(), INPUTS.get(name, noisy(picture(side=96)))
        model.save(folder / f"{name}.npz")
        save(folder / f"{name}-input.png", image)
        save(folder / f"{name}-output.png", model.apply(image, adapt=False))
