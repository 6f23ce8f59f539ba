"""The version that outputs record. Asking the installed package for it would slow every start."""

VERSION = "0.1.0"
