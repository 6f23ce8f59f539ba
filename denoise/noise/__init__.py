"""What noise is like, and how it is measured: from pairs, or from a noisy image alone."""
