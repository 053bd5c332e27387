"""The single checks that a verdict is made of, beside the match with an expected output."""

import enum
from dataclasses import dataclass


class CheckKind(enum.StrEnum):
    TOOLS = "tools"


class Mark(enum.StrEnum):
    PASS = "pass"
    FAIL = "fail"


@dataclass(frozen=True, slots=True, kw_only=True)
class Check:
    """`text` is what was asked for, and `evidence` what was found."""

    kind: CheckKind
    id: str
    text: str
    mark: Mark
    evidence: str = ""
