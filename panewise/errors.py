"""The errors that end a command. The message is one line that names the cause, the place and the remedy."""


class InputError(Exception):
    """The user must change an option or an input. Exit code 2."""


class ServiceError(Exception):
    """The work failed in a way that waiting will not clear. Exit code 1."""
