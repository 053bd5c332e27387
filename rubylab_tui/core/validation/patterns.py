"""Users' regular expressions, with a limit on their time: an ordinary one can backtrack for hours."""

from rubylab_tui.core.domain.errors import RubyLabError

_SECONDS = 0.25


def pattern_problem(pattern: str) -> str | None:
    import regex

    try:
        regex.compile(pattern)
    except regex.error as error:
        return str(error)
    return None


def is_found(pattern: str, text: str, *, ignore_case: bool = False) -> bool:
    import regex

    try:
        flags = regex.IGNORECASE if ignore_case else 0
        return regex.search(pattern, text, flags, timeout=_SECONDS, concurrent=True) is not None
    except TimeoutError:
        fix = "Simplify it: a repeat inside a repeat, such as (a+)+, is the usual cause."
        raise RubyLabError(f"the pattern '{pattern}' takes too long on this text", fix=fix) from None
    except regex.error as error:
        raise RubyLabError(f"'{pattern}' is not a regular expression: {error}") from None
