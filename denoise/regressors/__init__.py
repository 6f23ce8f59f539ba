"""Trained regressors, as plain arrays. They map matrices, and know nothing of images or of training."""

from denoise.regressors.expansion import KernelExpansion
from denoise.regressors.gated import GatedLinear
from denoise.regressors.perceptron import Perceptron

# The contract. Each is a frozen dataclass of arrays and JSON values, with:
#   predict(patches, gates)  from stacks (rows, features, n) and (rows, gates, n) to (rows, n); several rows
#                            in turn may share one row of gates
#   size                     its number of centres, support vectors or hidden units
#   accepts(features, gates) whether its arrays fit each other and inputs of these heights
Regressor = GatedLinear | KernelExpansion | Perceptron

__all__ = ["GatedLinear", "KernelExpansion", "Perceptron", "Regressor"]
