"""When two tool calls are the same one."""

import functools
import logging
import re
from typing import TYPE_CHECKING

from rubylab_tui.core.domain.values import Json, canonical

if TYPE_CHECKING:
    from sqlglot.tokenizer_core import Token

_SQL = re.compile(
    r"\s*(?:(?:--[^\n]*\n|/\*.*?\*/|\()\s*)*(?:select\b|with\b.*\bas\s*\(|insert\s+into\b|update\b.*\bset\b|delete\s+from\b"
    r"|(?:create|drop|alter)\s+(?:table|view|index)\b|(?:show|describe|explain|pragma)\b)",
    re.IGNORECASE | re.DOTALL,
)
# What it logs would be drawn over the screens.
logging.getLogger("sqlglot").addHandler(logging.NullHandler())


@functools.lru_cache(4096)
def plain_sql(text: str) -> str:
    """Without its spacing, comments and the case of its keywords. Names and literals stay as they are written."""
    import sqlglot
    from sqlglot.tokenizer_core import TokenType

    try:
        tokens = [token for token in sqlglot.tokenize(text) if token.token_type is not TokenType.SEMICOLON]
    except sqlglot.errors.SqlglotError:
        return text
    keywords = sqlglot.Tokenizer.KEYWORDS

    def written(token: "Token", following: "Token | None") -> str:
        source = text[token.start : token.end + 1]
        is_call = (
            token.token_type is TokenType.VAR and following is not None and following.token_type is TokenType.L_PAREN
        )
        is_keyword = token.token_type not in (TokenType.STRING, TokenType.IDENTIFIER) and token.text.upper() in keywords
        return " ".join(source.upper().split()) if is_keyword or is_call else source

    return " ".join(map(written, tokens, [*tokens[1:], None]))


def _plain(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _plain(child) for key, child in value.items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    return plain_sql(value) if isinstance(value, str) and _SQL.match(value) else value


def call_key(server: str, tool: str, arguments: Json) -> str:
    return f"{server}.{tool} {canonical(_plain(arguments))}"
