"""A model applied to files, here or on a cluster."""
