"""A calibration's record as words, charts and a page. Nothing here computes a score."""
