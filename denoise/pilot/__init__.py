"""The pilot: a small network, trained beforehand, that makes the first estimate."""
