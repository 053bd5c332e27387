"""The folders of one trial."""

from pathlib import Path

from rubylab_tui.core.domain.immutable import immutable


@immutable
class TrialFolders:
    """The layout of a trial's temporary folder."""

    root: Path

    @property
    def work(self) -> Path:
        """The working folder of the trial's programs, with the case's files."""
        return self.root / "work"

    @property
    def given(self) -> Path:
        """Files that RubyLab writes for a program, such as its prompt. They are read-only in a sandbox."""
        return self.root / "given"

    @property
    def data(self) -> Path:
        """The trial's copy of the database. It exists only if the run has a data slice."""
        return self.root / "data"

    @property
    def home(self) -> Path:
        """The sandbox's HOME."""
        return self.root / "home"

    @property
    def tmp(self) -> Path:
        """The sandbox's /tmp."""
        return self.root / "tmp"

    @property
    def etc(self) -> Path:
        """The made-up user, group and host that a sandbox sees in /etc."""
        return self.root / "etc"

    def create(self, *, for_sandbox: bool) -> None:
        """Makes the folders, apart from `data`."""
        for folder in (self.work, self.given):
            folder.mkdir(parents=True)
        if for_sandbox:
            for folder in (self.home, self.tmp, self.etc):
                folder.mkdir()
            (self.etc / "passwd").write_text(f"dev:x:1000:1000::{self.home}:/bin/sh\n")
            (self.etc / "group").write_text("dev:x:1000:\n")
            (self.etc / "hosts").write_text("127.0.0.1 localhost dev\n")
