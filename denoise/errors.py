"""The errors that users can act on."""


class DenoiseError(ValueError):
    """Bad input or an impossible request. The message names the file or argument, and the cause."""


class UsageError(DenoiseError):
    """Options that contradict each other, or lie outside their range."""
