"""Trained regressors, as plain arrays. They map matrices, and know nothing of images or of training."""

from denoise.regressors.expansion import KernelExpansion
from denoise.regressors.gated import GatedLinear
from denoise.regressors.perceptron import Perceptron

# The contract. Each is a frozen dataclass of arrays and JSON values, with:
#   predict(patches, gates)  from stacks (rows, features, n) and (rows, gates, n) to (rows, n)
#   times(factor)            the one that predicts so many times as much
#   size                     its number of centres, support vectors or hidden units
#   accepts(features, gates) whether its arrays fit each other and inputs of these heights
# Those that a stage may hold also have:
#   add_to(graph, product, gates, count)  their output in a graph, from `count` gates and the function that
#                                         multiplies the patches by a matrix
Regressor = GatedLinear | KernelExpansion | Perceptron

__all__ = ["GatedLinear", "KernelExpansion", "Perceptron", "Regressor"]
