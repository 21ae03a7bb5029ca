"""How a request to a forge fails."""

from events.errors import ReportableError


class ForgeError(ReportableError):
    """The forge refused a request. `status` is the HTTP status, if that is how it said so."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class ForgeUnusableError(ForgeError):
    """No request would succeed for now, so the forge is best left alone."""


class ForgeUnavailableError(ForgeUnusableError):
    """Try again in `retry_after` seconds. A write that ends so may still have been carried out."""

    def __init__(self, message: str, retry_after: float = 30.0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class TokenRefusedError(ForgeUnusableError):
    """The token is missing, wrong, expired or revoked."""


class NotFoundError(ForgeError):
    """It does not exist, was deleted, or is hidden from this token."""
