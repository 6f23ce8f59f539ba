"""Remake the README's pictures with the product itself: python docs/pictures.py"""

from pathlib import Path

import numpy as np
from PIL import Image

import denoise
from denoise.report.charts import sigma_chart
from denoise.shipped import SAMPLES

if __name__ == "__main__":
    model = denoise.calibrate(SAMPLES / "clean", SAMPLES / "noisy")
    noisy = np.asarray(Image.open(SAMPLES / "try/noisy/camera.png"))
    crop = np.s_[50:330, 120:400]
    Image.fromarray(np.hstack([noisy[crop], model.apply(noisy)[crop]])).save(Path(__file__).with_name("example.png"))
    sigma_chart(model.report, "distance").savefig(Path(__file__).with_name("sigma.png"), dpi=93)
