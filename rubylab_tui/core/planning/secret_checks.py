"""Refuses a run whose frozen copy would hold a secret. Hiding it there would change what a resumed run sends."""

import stat
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rubylab_tui.core.domain.agent import Agent
from rubylab_tui.core.domain.batches import in_batches
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.secret_values import Certainty, Secret
from rubylab_tui.core.domain.secrets import Secrets
from rubylab_tui.core.domain.suite import Case, Suite
from rubylab_tui.core.domain.values import Json
from rubylab_tui.core.files.trees import walk

_CASES_AT_A_TIME = 500
_LARGEST_FILE_BYTES = 2**20
_USE_A_VARIABLE = (
    "Keep it in .env, and write ${NAME} in the agent's env, headers or url. If it is made up, put EXAMPLE in it."
)


def _refusal(subject: str, secret: Secret, where: str, fix: str) -> RubyLabError:
    problem = f"{subject} holds a secret ({secret.source}), which would be stored with the run"
    return RubyLabError(problem, where=where, fix=fix)


def check_agent_has_no_secret(agent: Agent, overrides: dict[str, Json], secrets: Secrets) -> None:
    """Refuses a secret in an override, or anywhere in the agent, including its prompt and its `params`."""
    for name, value in overrides.items():
        if secret := secrets.first_in({name: value}, Certainty.LIKELY):
            raise _refusal(f"the override of '{secrets.hide(name)}'", secret, "", _USE_A_VARIABLE)
    for part in (agent, *agent.stages.values()):
        if secret := secrets.first_in(part.system_prompt, Certainty.LIKELY):
            raise _refusal("its prompt", secret, agent.file, _USE_A_VARIABLE)
    if secret := secrets.first_in(replace(agent, name=""), Certainty.LIKELY):
        raise _refusal("this agent", secret, agent.file, _USE_A_VARIABLE)


def check_suite_has_no_secret(suite: Suite, cases: Sequence[Case], secrets: Secrets) -> None:
    """Refuses a known secret in a case or in the suite's settings."""
    fix = "Replace it with a made-up value."
    if secret := secrets.first_in(suite.grading):
        raise _refusal("this file", secret, suite.settings_file, fix)
    for batch in in_batches(cases, _CASES_AT_A_TIME, lambda case: case.spilled_size):
        if secrets.first_in(batch):
            for case in batch:
                if secret := secrets.first_in(case):
                    raise _refusal(f"the case '{secrets.hide(case.id)}'", secret, suite.file, fix)


def check_files_have_no_secret(folder: Path, label: str, secrets: Secrets) -> None:
    """Refuses a known secret in a case's files. Large files are not searched."""
    if not secrets.known:
        return
    for name, status in walk(folder):
        if stat.S_ISREG(status.st_mode):
            check_file_has_no_secret(folder / name, f"{label}/{name}", secrets)


def check_file_has_no_secret(path: Path, label: str, secrets: Secrets) -> None:
    """Refuses a known secret in one file that a case gives to the agent. A large file is not searched."""
    if path.stat().st_size > _LARGEST_FILE_BYTES:
        return
    if secret := secret_in_file(path.read_bytes(), secrets):
        fix = "Take it out of the case's files. To give it to the agent, name its variable in the agent's env."
        raise _refusal("this file", secret, label, fix)


def check_bundled_has_no_secret(secrets: Secrets, name: str, content: bytes) -> None:
    """Refuses a known secret in a file or a commit of a case's git bundle."""
    if secret := secret_in_file(content, secrets):
        fix = "Delete the case and add its incident again, which leaves the secret out."
        raise _refusal(f"its {name}", secret, "", fix)


def secret_in_file(content: bytes, secrets: Secrets) -> Secret | None:
    """Returns a known secret that a file's content holds. A large file is not searched."""
    return secrets.first_in(content.decode("utf-8", "replace")) if len(content) <= _LARGEST_FILE_BYTES else None
