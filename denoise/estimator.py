"""A calibration as a scikit-learn estimator. Importing this imports scikit-learn, which applying a model never does."""

from collections.abc import Sequence
from typing import Any, Self

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from denoise.calibration.calibrate import calibrate
from denoise.errors import UsageError
from denoise.evaluation import compare
from denoise.model.arrays import axes_of_images
from denoise.model.options import Options
from denoise.pairs.sources import pair_sources

_FOR_APPLYING = ("strength", "adapt")


class Denoiser(BaseEstimator):  # type: ignore[misc]
    """A scikit-learn estimator whose samples are whole images: X holds the noisy ones, and y the clean ones.

    Parameters
    ----------
    method : {"svr", "mlp", "rbf", "auto"}
        The regressor.
    effort, book, pilot, kernel, sigma, epsilon, c, hidden, centres, samples, seed
        As for `denoise.calibrate`. A hyperparameter that is None is searched for in each fit.
    strength : float, default 1
        As for `Model.apply`.
    adapt : bool, default True
        If false, the model is used as it is even on other noise.
    axes : str, optional
        Each image's axes, such as "ZYX", where it is not one grey or RGB picture.
    channel_axis : int, optional
        In place of `axes`: the axis of an image's channels. Three are RGB.

    Attributes
    ----------
    model_ : Model
        The calibration, which can be saved and has its report.

    Examples
    --------
    >>> import denoise
    >>> from skimage import data
    >>> clean = [data.camera()[top : top + 128, 128:384] for top in (0, 128, 256)]
    >>> noisy = [denoise.simulate(image, "gaussian", seed=k) for k, image in enumerate(clean)]
    >>> estimator = denoise.Denoiser(sigma=1, c=0.001, samples=5000).fit(noisy[:2], clean[:2])
    >>> estimator.score(noisy[2:], clean[2:]) > 25
    True
    """

    def __init__(
        self,
        method: str = "svr",
        *,
        effort: str = "normal",
        book: bool = False,
        pilot: bool = True,
        kernel: str | Sequence[str] | None = None,
        sigma: float | Sequence[float] | None = None,
        epsilon: float | Sequence[float] | None = None,
        c: float | Sequence[float] | None = None,
        hidden: int | Sequence[int] | Sequence[Sequence[int]] | None = None,
        centres: int | Sequence[int] | None = None,
        samples: int | None = None,
        seed: int = 0,
        strength: float = 1.0,
        adapt: bool = True,
        axes: str | None = None,
        channel_axis: int | None = None,
    ) -> None:
        self.method, self.effort, self.book, self.pilot = method, effort, book, pilot
        self.kernel, self.sigma, self.epsilon, self.c = kernel, sigma, epsilon, c
        self.hidden, self.centres, self.samples, self.seed = hidden, centres, samples, seed
        self.strength, self.adapt, self.axes, self.channel_axis = strength, adapt, axes, channel_axis

    def fit(self, X: Sequence[Any], y: Sequence[Any] | None = None) -> Self:
        """Calibrate.

        Parameters
        ----------
        X : sequence of arrays
            Noisy images, of any sizes.
        y : sequence of arrays, optional
            Their clean partners. Without them, the noisy images are learned from alone.

        Returns
        -------
        Denoiser
            Itself.
        """
        self._options()  # so that a wrong one fails before the work
        settings = {name: value for name, value in self.get_params().items() if name not in _FOR_APPLYING}
        self.model_ = calibrate(None if y is None else _listed(y), _listed(X), **settings)
        return self

    def predict(self, X: Sequence[Any]) -> list[Any]:
        """Denoise.

        Parameters
        ----------
        X : sequence of arrays
            Noisy images.

        Returns
        -------
        list of arrays
            Each of its input's shape, type and units.
        """
        check_is_fitted(self)
        settings = {name: getattr(self, name) for name in (*_FOR_APPLYING, "axes", "channel_axis")}
        return [self.model_.apply(image, **settings) for image in _listed(X)]

    def score(self, X: Sequence[Any], y: Sequence[Any]) -> float:
        """Score the denoised images.

        Parameters
        ----------
        X, y : sequence of arrays
            Noisy images and their clean partners.

        Returns
        -------
        float
            The mean PSNR in dB.
        """
        check_is_fitted(self)
        noisy = _listed(X)
        sources = pair_sources(_listed(y), noisy, axes_of_images(noisy, self.axes, self.channel_axis))
        return float(compare(sources, [self.model_], self._options())[0]["mean"]["after"]["psnr"])

    def _options(self) -> Options:
        return Options(strength=self.strength, adapt=self.adapt)


def _listed(images: Any) -> list[Any]:
    if getattr(images, "ndim", None) == 2:
        raise UsageError("a Denoiser takes a list of images; put a single one in a list")
    return list(images)
