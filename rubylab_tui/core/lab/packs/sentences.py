"""Says what packing and unpacking did, for both the commands and the screens."""

from collections.abc import Sequence

from rubylab_tui.core.domain.attachments import size_text
from rubylab_tui.core.domain.run import RunStatus
from rubylab_tui.core.lab.packs.service import Packed, UnpackedPack

_MOST_NOTES = 10


def _runs(numbers: Sequence[int]) -> str:
    return f"run {numbers[0]}" if len(numbers) == 1 else f"runs {', '.join(map(str, numbers))}"


def packed_sentences(packed: Packed, name: str) -> list[str]:
    sentences = [f"Packed {_runs(packed.runs)} into {name} ({size_text(packed.size)}).", *packed.notes[:_MOST_NOTES]]
    if len(packed.notes) > _MOST_NOTES:
        sentences.append(f"{len(packed.notes) - _MOST_NOTES:,} more files were changed or left out.")
    return sentences


def unpacked_sentences(pack: UnpackedPack) -> list[str]:
    first = pack.runs[0]
    sentences = []
    if pack.added:
        sentences.append(f"Unpacked {first.suite_agent}/{first.suite} as {_runs(pack.added)}.")
    if pack.updated:
        sentences.append(f"Added this pack's newer results or labels to {_runs(pack.updated)}.")
    if pack.restored:
        sentences.append(f"Restored the pruned traces of {_runs(pack.restored)}.")
    if known := [run.id for run in pack.runs if run.id not in (*pack.added, *pack.updated, *pack.restored)]:
        sentences.append(f"{_runs(known).capitalize()} {'was' if len(known) == 1 else 'were'} here already.")
    if pack.still_pruned:
        sentences.append(
            f"The traces of {_runs(pack.still_pruned)} stay pruned, because a pack never changes a run that was made"
            " here. To read them, unpack the file in another workspace."
        )
    if pack.experiment:
        sentences.append(f"The experiment is e{pack.experiment}.")
    if stopped := [run.id for run in pack.runs if run.is_unpacked and run.status is not RunStatus.COMPLETED]:
        sentences.append(f"{_runs(stopped).capitalize()} did not finish, and cannot be resumed here.")
    if pack.environment:
        sentences.append(f'To run a suite on its data, give it environment = "{pack.environment}".')
    return sentences
