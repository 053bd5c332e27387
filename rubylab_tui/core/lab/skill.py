"""Writes the skill that teaches a coding agent to use RubyLab, in the Agent Skills format."""

import enum
import hashlib
import os
import re
from importlib import resources
from pathlib import Path

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.files.atomic import write_atomically
from rubylab_tui.core.lab.output_files import write_output
from rubylab_tui.core.workspace.root import Workspace

# Claude Code reads the first, and Codex the second. The format requires the folder to have the skill's name.
SKILL_FILES = (".claude/skills/rubylab/SKILL.md", ".agents/skills/rubylab/SKILL.md")
_CHECKSUM = re.compile(r'metadata:\n  rubylab-checksum: "(\w+)"\n')


class SkillChange(enum.StrEnum):
    """What happened to one copy of the skill."""

    WRITTEN = "written"
    UNCHANGED = "unchanged"
    EDITED = "edited"
    """Someone has edited the file, so it was left as it is."""


@immutable
class SkillFile:
    """One copy of the skill. `path` starts from the workspace's folder."""

    path: str
    change: SkillChange
    kept_copy: Path | None = None
    """Where the edited file is kept, if it was replaced."""


def write_skill(workspace: Workspace, *, force: bool = False) -> list[SkillFile]:
    """Writes or updates each copy of the skill. An edited copy is replaced only with `force`, and goes to the trash."""
    text = with_checksum(resources.files(__package__).joinpath("skill.md").read_text(encoding="utf-8"))
    return [_write_copy(workspace, name, text, force) for name in SKILL_FILES]


def with_checksum(text: str) -> str:
    """Adds a hash of a skill to its front matter. Even in a fresh clone, it tells an older skill from an edited one."""
    checksum = hashlib.sha256(text.encode()).hexdigest()[:16]
    return text.replace("\n---\n", f'\nmetadata:\n  rubylab-checksum: "{checksum}"\n---\n', 1)


def _write_copy(workspace: Workspace, name: str, text: str, force: bool) -> SkillFile:
    path = workspace.root / name
    if os.path.lexists(path):
        # Reading it as text undoes a change of line endings, which git may make.
        current = path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""
        if current == text:
            return SkillFile(name, SkillChange.UNCHANGED)
        if not _is_as_written(current):
            if not force:
                return SkillFile(name, SkillChange.EDITED)
            return SkillFile(name, SkillChange.WRITTEN, write_output(workspace, path, text.encode()))
    write_atomically(path, text.encode())
    return SkillFile(name, SkillChange.WRITTEN)


def _is_as_written(text: str) -> bool:
    return bool(_CHECKSUM.search(text)) and with_checksum(_CHECKSUM.sub("", text, count=1)) == text
