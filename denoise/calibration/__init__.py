"""From pairs or bursts to a model."""
