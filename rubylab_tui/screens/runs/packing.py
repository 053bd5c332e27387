"""Packs a run or an experiment from any screen that shows one."""

from pathlib import Path
from typing import Any

from rubylab_tui.core.domain.run import Run
from rubylab_tui.screens.base import LabScreen
from rubylab_tui.screens.dialogs import Ask, Choose
from rubylab_tui.screens.shell import cancellable

PACK_SUFFIX = ".rubylab"
_ABOUT = (
    "A colleague opens it with `rubylab unpack`. It has the agent, the cases, the traces and the labels, with secrets"
    " hidden.\nThe path starts from the workspace's folder."
)
_WITHOUT = "Leave it out"
_WITH = "Pack it too"


async def pack_run(screen: LabScreen[Any], run: Run, *, as_experiment: bool = False) -> None:
    """Asks for a file's name and whether to add the run's environment, and writes the pack."""
    from rubylab_tui.core.lab.packs.sentences import packed_sentences

    lab = screen.lab

    def new_path(typed: str) -> Path:
        path = lab.exports.new_path(typed)
        lab.packs.check_output(path)
        return path

    what = f"experiment e{run.experiment}" if as_experiment else f"run {run.id}"
    suggested = what.replace(" ", "-") + PACK_SUFFIX
    typed = await screen.app.push_screen_wait(Ask(f"Pack {what} into a file", suggested, about=_ABOUT, accept=new_path))
    if not typed:
        return
    choice: str | None = _WITHOUT
    if run.environment:
        message = (
            f"The run used the environment {run.environment.name}. With its slice and its recording, a colleague can"
            " run their own agent on the same data. The secret behind the pseudonyms is never packed."
        )
        choice = await screen.app.push_screen_wait(Choose("Pack the environment?", message, [_WITHOUT, _WITH]))
        if choice is None:
            return
    packing = lab.packs.pack(run.id, new_path(typed), as_experiment=as_experiment, with_environment=choice == _WITH)
    packed = await cancellable(screen, "Packing", packing)
    screen.shell.tell(" ".join(packed_sentences(packed, typed)))
