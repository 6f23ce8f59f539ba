"""The explicit features of the Gaussian-times-linear kernel on a reduced set of centres."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import bsr_array
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

from denoise.pyramid import Floats
from denoise.regressors.gated import GatedLinear, units
from denoise.training.samples import Samples

_SAMPLES_PER_CENTRE = 600  # some twenty for each weight of its filter
_LEAST_SPREAD = 0.05  # so that a gate which hardly varies is not blown up
_MOST_ENTRIES = 30_000_000  # liblinear holds 16 bytes for each


def cluster(points: Floats, count: int, seed: int) -> Floats:
    """Up to `count` k-means centres of the first few thousand points."""
    points = points[: max(6000, 20 * count)]
    count = min(count, len(np.unique(points, axis=0)))
    with threadpool_limits(1, "openmp"):  # the order of its threads' sums would change the result
        found = KMeans(count, n_init=1, max_iter=20, random_state=seed).fit(points).cluster_centers_
    return np.ascontiguousarray(found, np.float32)


def place_centres(samples: Samples, count: int, seed: int) -> tuple[Floats, Floats]:
    """The gates' metric, and centres in it: fewer than `count` if the samples could not support them."""
    metric = (np.array(samples.importance) / np.maximum(samples.gates.std(axis=0), _LEAST_SPREAD)).astype(np.float32)
    return metric, cluster(samples.gates * metric, max(1, min(count, len(samples) // _SAMPLES_PER_CENTRE)), seed)


@dataclass(frozen=True)
class Basis:
    """Sample i has the features φₖ(gᵢ) Aₖ xᵢ for each centre k. Aₖ whitens the patches near centre k.

    Neighbouring pixels are so alike that without the whitening a solver needs hundreds of iterations.
    """

    metric: Floats
    centres: Floats
    sigma: float
    whitening: NDArray[np.float64]  # (K, features, features)
    design: Any  # sparse, with a row for each of the first samples

    @classmethod
    def build(cls, samples: Samples, metric: Floats, centres: Floats, sigma: float) -> "Basis":
        """The basis, and its design matrix for as many of the samples as memory allows."""
        shares, features = units(samples.gates, metric, centres, sigma), samples.patches.shape[1]
        ends = np.cumsum(np.count_nonzero(shares, axis=1))
        ends = ends[ends * features <= _MOST_ENTRIES]
        rows, columns = np.nonzero(shares[: len(ends)])

        weights = samples.weights
        overall = _covariance(samples.patches, weights)
        overall += np.eye(features) * (1e-5 * np.trace(overall) / features + 1e-9)
        whitening, blocks = np.empty((len(centres), features, features)), np.empty((len(rows), 1, features))
        for k in range(len(centres)):
            entries = np.flatnonzero(columns == k)
            near = rows[entries]
            patches, unit = samples.patches[near], shares[near, k]
            local = _covariance(patches, weights[near] * unit**2) + 0.01 * overall
            whitening[k] = np.linalg.inv(np.linalg.cholesky(local))
            blocks[entries, 0] = (patches * unit[:, None]) @ whitening[k].T.astype(np.float32)
        layout = (blocks, columns.astype(np.int32), np.append(0, ends).astype(np.int32))
        design = bsr_array(layout, shape=(len(ends), len(centres) * features)).tocsr()
        return cls(metric, centres, sigma, whitening, design)

    @classmethod
    def linear(cls, samples: Samples) -> "Basis":
        """The basis without the Gaussian factor: one centre, whose unit is 1 everywhere."""
        zeros = np.zeros(samples.gates.shape[1], np.float32)
        return cls.build(samples, zeros, zeros[None], 1.0)

    def regressor(self, coefficients: NDArray[Any], common: GatedLinear | None = None) -> GatedLinear:
        """Export a linear model of the design matrix, plus the `common` filter that it corrects."""
        weights = np.einsum("kf,kfg->kg", coefficients.reshape(len(self.centres), -1), self.whitening)
        if common is not None:
            weights += common.weights
        return GatedLinear(self.metric, self.centres, self.sigma, np.ascontiguousarray(weights, np.float32))


def _covariance(patches: Floats, weights: Floats) -> NDArray[np.float64]:
    weighted = patches * np.sqrt(weights, dtype=np.float64)[:, None]
    covariance: NDArray[np.float64] = weighted.T @ weighted / max(float(weights.sum()), 1e-9)
    return covariance
