"""What cannot be corrected is refused, with the file, the cause and the remedy."""

import numpy as np
import pytest
import tifffile
from exposures import CAMERA, GRAVEL, NOISES, burst, moved, pair
from scenery import bytes_of, noisy, picture, run
from scipy import ndimage

from denoise import DenoiseError

OTHER = picture("astronaut", side=320)
FAULTS = {
    "unrelated": (lambda scene, image: (OTHER, image), "do not show the same scene.*belong together"),
    "upside down": (lambda scene, image: (scene[::-1], image), "do not show the same scene"),
    "swapped": (lambda scene, image: (image, bytes_of(scene)), "swapped.*Give CLEAN first"),
    "black": (lambda scene, image: (0 * scene, image), r"clean\[0\] is blank.*leave it out"),
    "lens cap": (lambda scene, image: (noisy(0 * scene + 5, 2, 7), image), r"clean\[0\] is blank"),
    "blank noisy": (lambda scene, image: (scene, 0 * image), r"noisy\[0\] is blank"),
    "blurred": (lambda scene, image: (ndimage.gaussian_filter(scene, 1.5), image), "blurred.*same focus"),
    "smoothed copy": (lambda scene, image: (ndimage.gaussian_filter(image, 1.2), image), "blurred"),
    "copy": (lambda scene, image: (image, image), "identical.*separate exposure"),
    "float copy": (lambda scene, image: (image / np.float32(255), image), "copy of the other.*separate"),
    "darker copy": (lambda scene, image: (0.8 * image, image), "copy of the other"),
    "shifted copy": (lambda scene, image: (np.roll(image, 3, 0), image), "copy of the other"),
}


@pytest.mark.parametrize("blur", [0, 1], ids=["white", "correlated"])
@pytest.mark.parametrize("scene", [CAMERA, GRAVEL], ids=["picture", "texture"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_reference_is_refused(fault, scene, blur):
    spoil, message = FAULTS[fault]
    with pytest.raises(DenoiseError, match=rf"clean\[0\] and noisy\[0\] .*{message}"):
        pair(*spoil(scene, noisy(scene, 12, blur=blur)))


@pytest.mark.parametrize("noise", ["light", "heavy", "impulses"])
@pytest.mark.parametrize("fault", ["unrelated", "swapped", "black", "float copy"])
def test_faults_are_found_in_any_noise(fault, noise):
    spoil, message = FAULTS[fault]
    with pytest.raises(DenoiseError, match=message):
        pair(*spoil(CAMERA, NOISES[noise](CAMERA, 0)))


def test_a_reference_as_noisy_as_its_image_is_accepted():
    assert pair(noisy(CAMERA, 15, 1), noisy(CAMERA, 15, 2)).entries[0]["gain"] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    ("last", "message"),
    [
        (noisy(CAMERA, 10, 1), r"\[2\] and burst\[0\]\[1\] are identical"),
        (noisy(OTHER, 10), r"\[2\] and burst\[0\]\[0\] do not show the same scene"),
        (noisy(0 * CAMERA + 20, 10, 7), r"\[2\] is blank"),
        (noisy(ndimage.gaussian_filter(CAMERA, 2), 10, 5), r"\[2\] is more blurred"),
        (noisy(moved(CAMERA, 75), 10, 5), "moved too far"),
    ],
    ids=["repeated", "unrelated", "blank", "blurred", "turned over"],
)
def test_a_bursts_bad_frame_is_named(last, message):
    with pytest.raises(DenoiseError, match=message):
        burst([noisy(CAMERA, 10, 0), noisy(CAMERA, 10, 1), last])


def test_the_command_names_the_frames_of_a_stack(tmp_path):
    frames = np.stack([noisy(scene, 10, seed) for seed, scene in enumerate((CAMERA, CAMERA, OTHER))])
    tifffile.imwrite(tmp_path / "burst.tif", frames, imagej=True, metadata={"axes": "TYX"})
    message = run("calibrate", "--burst", "burst.tif", cwd=tmp_path, status=1).stderr
    assert "burst.tif (T 3) and burst.tif (T 1) do not show the same scene" in message
