"""Sorts a provider's faults by what to do about them."""

import contextlib
import enum
import re
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz

from rubylab_tui.core.domain.text import whole_words
from rubylab_tui.core.domain.values import Json, as_text, to_json

MAX_WAIT = 120.0
_SPENT = re.compile(
    r"insufficient_quota|credit_balance_exhausted|billing_not_active|_spend_limit_(exceeded|reached)"
    r"|organization_usage_limit_exceeded|You have reached your specified"
    r'|"quotaId": "[^"]*PerDay'
)
_ABOUT_THE_AGENT = re.compile(
    r"schema|response_format|api.key|unsupported_(parameter|value)|unknown_parameter|unrecognized request"
    r"|effort|temperature|max_tokens:|model_not_found|not a valid model|invalid model|unknown model"
    r"|model.{0,80}(not exist|not found)",
    re.IGNORECASE,
)


class Severity(enum.Enum):
    PASSING = enum.auto()
    """Worth another try."""
    THROTTLED = enum.auto()
    """Worth another try, more slowly."""
    UNREACHABLE = enum.auto()
    """Worth another try; if it lasts, no trial can work."""
    THIS_CASE = enum.auto()
    FILTERED = enum.auto()
    """The provider will not answer this message, which is a refusal and no fault."""
    SUSPECT = enum.auto()
    """About the agent rather than the case, unless other cases get through."""
    FATAL = enum.auto()


class ProviderError(Exception):
    def __init__(self, severity: Severity, message: str, *, wait: float | None = None, fix: str = "") -> None:
        super().__init__(message)
        self.severity = severity
        self.wait = wait
        self.fix = fix

    @property
    def stops_the_run(self) -> bool:
        return self.severity in (Severity.FATAL, Severity.UNREACHABLE, Severity.SUSPECT)


def fault_in_body(body: Json) -> ProviderError:
    """Some servers answer HTTP 200 with an error whose code is the real status."""
    code = str(_error_of(body).get("code"))
    return classify(int(code) if re.fullmatch("[45][0-9][0-9]", code) else 502, {}, body)


def classify(status: int, headers: Mapping[str, str], body: Json) -> ProviderError:
    error = _error_of(body)
    said = whole_words(as_text(error.get("message") or body), 500)
    message = f"HTTP {status}: {said}" if said else f"HTTP {status}"
    details = to_json(error)
    if status == 401:
        return ProviderError(Severity.FATAL, message, fix="Check the key.")
    if status == 400 and error.get("code") in ("content_filter", "invalid_prompt", "bio_policy"):
        return ProviderError(Severity.FILTERED, said)
    if status == 402 or (status in (400, 429) and _SPENT.search(details)):
        return ProviderError(Severity.FATAL, message, fix="The account's credit or quota is spent: top it up.")
    if status == 404 or 300 <= status < 400:
        return ProviderError(
            Severity.SUSPECT, message, fix="Check the model's name and the provider's base_url and api."
        )
    retry = headers.get("x-should-retry")
    if retry == "true" or (retry != "false" and (status in (408, 409, 429) or status >= 500)):
        wait = _wait_hint(headers, details)
        if wait is not None and wait > MAX_WAIT:
            return ProviderError(Severity.FATAL, message, fix=f"It asks for a wait of {_span(wait)}.")
        return ProviderError(Severity.THROTTLED if status == 429 else Severity.PASSING, message, wait=wait)
    if status in (403, 405, 407):
        return ProviderError(Severity.SUSPECT, message, fix="Check the base_url, and what the key may use.")
    if status in (400, 422) and _ABOUT_THE_AGENT.search(details):
        return ProviderError(Severity.SUSPECT, message, fix="Check the agent's model, schema and params.")
    return ProviderError(Severity.THIS_CASE, message)


def _error_of(body: Json) -> dict[str, Json]:
    if isinstance(body, list) and body:
        body = body[0]
    error = body.get("error", body) if isinstance(body, dict) else body
    return error if isinstance(error, dict) else {"message": error}


def _wait_hint(headers: Mapping[str, str], details: str) -> float | None:
    for header, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        if re.fullmatch(r"[0-9]+(\.[0-9]*)?", value := headers.get(header, "").strip()):
            return float(value) * unit
    with contextlib.suppress(ValueError, OverflowError):
        if date := parsedate_tz(headers.get("retry-after", "")):
            return max(0.0, mktime_tz(date) - time.time())
    delay = re.search(r'"retryDelay": "([0-9]+(\.[0-9]+)?)s"', details)
    return float(delay[1]) if delay else None


def _span(seconds: float) -> str:
    return f"{seconds / 3600:.0f} hours" if seconds >= 7200 else f"{seconds / 60:.0f} minutes"
