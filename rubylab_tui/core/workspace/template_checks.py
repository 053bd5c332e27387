"""Checks the templates in an agent's file for unknown placeholders and for secrets that are written out."""

import re
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from urllib.parse import parse_qsl, urlsplit

from rubylab_tui.core.domain import templates
from rubylab_tui.core.domain.errors import RubyLabError, suggest
from rubylab_tui.core.domain.secret_names import NameKind, kind_of_name
from rubylab_tui.core.domain.secret_values import Certainty, secrets_in
from rubylab_tui.core.domain.values import Json

WITHOUT_CASE = (*templates.OF_THE_AGENT, *templates.OF_THE_TRIAL)
"""The placeholders allowed in a command or a header, where a case's text could be run as an instruction."""
WITH_FILES = (*WITHOUT_CASE, *templates.FILES)
WITH_CASE = (*WITHOUT_CASE, *templates.OF_THE_CASE)

# Under these names even a short word is refused, since it will be replaced by a real secret one day.
_ALWAYS_FROM_A_VARIABLE = re.compile(r"(?i)(authorization|key|token|secret|password)$")


def check_placeholders(template: Json, allowed: Sequence[str], where: str, *, is_command: bool = False) -> None:
    """Refuses a placeholder that is not one of `allowed`.

    A command may hold code that has double braces of its own. So in a command, an unknown name is refused only if it
    looks like a misspelt placeholder.
    """
    for name in sorted(templates.placeholder_names_in(template) - set(allowed)):
        placeholder = "{{" + name + "}}"
        if name in templates.OF_THE_CASE:
            fix = "Read it from stdin, or from the file {{messages_file}}." if is_command else ""
            raise RubyLabError(f"{placeholder} cannot go here: a case's text might be obeyed", where=where, fix=fix)
        if not is_command or get_close_matches(name, allowed, cutoff=0.8):
            raise RubyLabError(f"there is no {placeholder} here", where=where, fix=suggest(name, allowed))


def check_no_secret(table: Mapping[str, Json], where: str) -> None:
    """Refuses a value whose name or shape suggests a secret, unless it comes from a variable or a placeholder.

    An agent's file is copied into every run, and usually goes into git.
    """
    for name, value in table.items():
        if isinstance(value, str) and not re.search(r"\$\{|\{\{", value) and _is_secret(name, value):
            raise _written_out(name, where)


def _written_out(name: str, where: str) -> RubyLabError:
    return RubyLabError(
        f"'{name}' looks like a secret, and this file is kept with every run",
        where=where,
        fix="Put the value in .env as BOT_KEY=..., and write ${BOT_KEY} here.",
    )


def _is_secret(name: str, value: str) -> bool:
    kind = kind_of_name(name)
    if value and kind >= NameKind.CREDENTIAL and _ALWAYS_FROM_A_VARIABLE.search(name):
        return True
    least = Certainty.WORD if kind >= NameKind.AMBIGUOUS else Certainty.CERTAIN
    return any(secret.certainty >= least or secret.is_evident for secret in secrets_in(name, value))


def check_no_secret_in_url(url: str | None, where: str) -> None:
    """Refuses an address that has a secret written out in its login or its query."""
    try:
        address = urlsplit(url or "")
    except ValueError:
        raise RubyLabError("this is not a valid address", where=where, fix="Check its square brackets.") from None
    login = address.netloc.rpartition("@")[0]
    check_no_secret({"password": login, **dict(parse_qsl(address.query))}, where)
    # A variable may stand for the host, so the query is looked at under a host that is always valid.
    for secret in secrets_in("url", f"https://host/?{address.query}"):
        if secret.parameter:
            raise _written_out(secret.parameter, where)


def check_no_secret_inside(value: Json, where: str) -> None:
    """Refuses a secret that is written out at any depth of a value, in a table or in an address."""
    if isinstance(value, dict):
        check_no_secret(value, where)
        check_no_secret_inside(list(value.values()), where)
    elif isinstance(value, list):
        for child in value:
            check_no_secret_inside(child, where)
    elif isinstance(value, str) and re.fullmatch(r"[a-z0-9+]+://\S+", value):
        check_no_secret_in_url(value, where)
