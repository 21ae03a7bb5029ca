"""Errors that are shown to a person as one line, with the cause and the fix."""


class ReportableError(Exception):
    """A failure that needs no traceback. The command line exits with `exit_status`."""

    exit_status = 1


class InputError(ReportableError):
    """Bad input or settings, found before anything was changed."""

    exit_status = 2


class NewerFormatError(InputError):
    """Stored data was written by a later release, and is left alone."""

    def __init__(self, what: str) -> None:
        super().__init__(f"{what} was written by a newer perennial. Upgrade perennial to open it.")
