"""Filters: from noisy planes to their estimate, for training and for applying alike."""

from denoise.stages.book import BookFilter
from denoise.stages.cascade import Cascade

Filter = Cascade | BookFilter

__all__ = ["BookFilter", "Cascade", "Filter"]
