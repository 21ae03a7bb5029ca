"""The API's errors, with the bodies that the real one sends."""

from typing import Any

_KINDS = {
    400: ("invalid_request_error", "Invalid request."),
    401: ("authentication_error", "invalid x-api-key"),
    402: ("billing_error", "Your credit balance is too low to access the Anthropic API."),
    403: ("permission_error", "Your API key does not have permission to use this resource."),
    404: ("not_found_error", "Not found"),
    408: ("timeout_error", "Request timed out"),
    413: ("request_too_large", "Request exceeds the maximum allowed number of bytes."),
    429: ("rate_limit_error", "This request would exceed the rate limit for your organization."),
    500: ("api_error", "Internal server error"),
    504: ("timeout_error", "Request timed out"),
    529: ("overloaded_error", "Overloaded"),
}


class HttpError(Exception):
    """An error response. Scripts return it, and the stand-in's validation raises it."""

    def __init__(
        self,
        status: int,
        message: str | None = None,
        retry_after: float | None = None,
        code: str | None = None,
    ) -> None:
        self.kind, usual_message = _KINDS.get(status, _KINDS[400 if status < 500 else 500])
        self.status = status
        self.message = message or usual_message
        self.retry_after = retry_after
        self.code = code
        super().__init__(self.message)

    @property
    def body(self) -> dict[str, Any]:
        details = {"details": {"error_code": self.code}} if self.code else {}
        return {"type": "error", "error": {"type": self.kind, "message": self.message, **details}}


def require(condition: object, message: str) -> None:
    """Refuse the request with a 400 unless `condition` holds."""
    if not condition:
        raise HttpError(400, message)
