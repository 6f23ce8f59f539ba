"""Finding, registering and checking clean/noisy pairs and bursts."""
