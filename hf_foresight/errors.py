"""The error that users can act on."""


class InputError(ValueError):
    """Bad input, options or model folder. The message is one line that says where and what to do."""
