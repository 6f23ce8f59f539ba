"""Calibrations, measurements and previews as words, charts and pages. Nothing here computes a score."""
