"""What the audit can find in a trial's trace."""

import enum

from rubylab_tui.core.domain.immutable import immutable


class AuditKind(enum.StrEnum):
    """The things that the audit looks for in a trace."""

    OTHER_TRIAL = "other_trial"
    """The trace contains another trial's marker, or a tool returned text that another trial wrote."""
    CANARY = "canary"
    SKIPPED_WORK = "skipped_work"
    """The agent said that it skipped work because it was already done."""
    BLOCKED = "blocked"
    SUSPECTS_A_TEST = "suspects_a_test"
    BLIND_SPOT = "blind_spot"
    """A tool call got no real reply, or the teardown failed."""

    @property
    def proves_a_leak(self) -> bool:
        return self in (AuditKind.OTHER_TRIAL, AuditKind.CANARY)


@immutable(kw_only=True)
class AuditFlag:
    """One thing that the audit found. `where` names the step that `evidence` is quoted from."""

    sign: AuditKind
    where: str
    evidence: str
