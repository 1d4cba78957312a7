"""The one error that users are meant to read."""


class InputError(ValueError):
    """A fault in a file or a setting. The message names it and says why; no traceback is shown."""
