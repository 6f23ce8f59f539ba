"""The trained model: applying it, and its file."""
