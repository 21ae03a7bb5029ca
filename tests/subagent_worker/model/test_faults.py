"""What an API error means, and how long to wait after it."""

import pytest

from ops.testing import HttpError
from subagent_worker.model.faults import ApiError, back_off, fault_of_error

OWN_LIMIT = "You have reached your specified API usage limits. You will regain access on 1 May."


def fault_of(error, sent=(), **headers):
    return fault_of_error(ApiError.of(error.status, error.body, headers), "model", sent, now=10)


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        (HttpError(429, code="enforced_spend_limit_reached"), "payment"),
        (HttpError(429, code="contract_spend_limit_reached"), "payment"),
        (HttpError(400, OWN_LIMIT), "payment"),
        (HttpError(429), "rate_limit"),
        (HttpError(400, "anthropic-workspace-id: header is required"), "key"),
        (HttpError(413), "too_long"),
        (HttpError(400, "messages.1: Invalid `signature` in `thinking` block"), "history"),
        (HttpError(400, "tools.0.strict: Extra inputs are not permitted"), "unknown"),
        (HttpError(400, "Something new is wrong"), "unknown"),
        (HttpError(422), "unknown"),
    ],
)
def test_an_error_is_classified_by_its_code_its_status_and_its_message(error, kind):
    assert fault_of(error).fault == kind


def test_only_a_feature_that_was_sent_can_be_refused():
    refusal = HttpError(400, "tools.0.strict: Extra inputs are not permitted")

    assert fault_of(refusal, sent=("effort", "strict")).feature == "strict"


def test_an_error_in_a_stream_has_the_status_of_its_type():
    assert ApiError.of(200, HttpError(529).body, {}).status == 529


def test_back_off_doubles_to_a_cap_and_never_undercuts_retry_after():
    assert [back_off(failures, None, 1.0) for failures in (1, 2, 3, 4, 5000)] == [0.5, 1, 2, 4, 120]
    assert back_off(4, None, 0.0) == 2
    assert (back_off(1, 3600, 0.0), back_off(1, 3600, 1.0)) == (3600, 3630)
    dated = {"retry-after": "Thu, 01 Jan 1970 00:01:00 GMT"}
    assert fault_of(HttpError(429), **dated).retry_after == 50


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("1e9", 86_400),
        ("Fri, 31 Dec 9999 23:59:59 GMT", 86_400),
        ("Thu Jan  1 00:01:00 1970", 50),
        ("Thu, 01 Jan 1970 00:00:00 GMT", 0),
        ("Thu, 01 Jan 99999999999999999999 00:00:00 GMT", None),
        ("soon", None),
    ],
)
def test_retry_after_is_a_day_at_most_in_either_form(header, seconds):
    assert fault_of(HttpError(429), **{"retry-after": header}).retry_after == seconds
