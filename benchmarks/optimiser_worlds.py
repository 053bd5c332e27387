"""Simulated tasks for prompt optimisers. Each world has cases, a task model and a rewriting model.

Both models are pure functions of a request's text and the world's seed, and neither depends on how an optimiser lays
out its request. This file uses only the standard library, since a peer's interpreter imports it too.
"""

import json
import random
import re
from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache
from hashlib import blake2b
from statistics import fmean

SUITE_SIZE = 450


def draw(key: str) -> float:
    """Returns a number from 0 to 1 that looks random, and is always the same for one key."""
    return int.from_bytes(blake2b(key.encode(), digest_size=6).digest()) / 2**48


@dataclass(frozen=True)
class Ticket:
    """One case. It has a `label` to give, texts that the reply must contain, or `fields` to extract as JSON."""

    number: int
    text: str
    label: str = ""
    required: tuple[str, ...] = ()
    fields: dict[str, str] = field(default_factory=dict)

    def passes(self, output: str) -> bool:
        if self.fields:
            return json.loads(output) == self.fields
        return output == self.label if self.label else all(text in output for text in self.required)

    def share_right(self, output: str) -> float:
        if self.fields:
            return fmean(value == json.loads(output)[name] for name, value in self.fields.items())
        return float(output == self.label) if self.label else fmean(text in output for text in self.required)


class World(ABC):
    """A task, with the prompt that an optimiser starts from."""

    def __init__(self, seed: int, start: str) -> None:
        self.seed = seed
        self.start = start
        self._tickets: dict[int, Ticket] = {}

    def ticket(self, number: int) -> Ticket:
        if number not in self._tickets:
            self._tickets[number] = self._make_ticket(number, random.Random(f"{self.seed} {number}"))
        return self._tickets[number]

    def suite(self) -> list[Ticket]:
        # Each seed has its own numbers, so that the same positions are not held out every time.
        return [self.ticket(self.seed * 100_000 + position) for position in range(SUITE_SIZE)]

    def true_score(self, prompt: str, cases: int) -> float:
        """Returns a prompt's pass rate on fresh cases, which are in no suite."""
        fresh = (self.ticket(self.seed * 100_000 + SUITE_SIZE + position) for position in range(cases))
        return fmean(ticket.passes(self.answer(prompt, ticket.text)) for ticket in fresh)

    @abstractmethod
    def _make_ticket(self, number: int, chance: random.Random) -> Ticket: ...

    @abstractmethod
    def answer(self, prompt: str, message: str) -> str:
        """Plays the task model."""

    @abstractmethod
    def rewrite(self, request: str) -> str:
        """Plays the rewriting model, and returns a whole new prompt."""


@lru_cache(maxsize=256)
def _lines_in(pattern: str, text: str) -> tuple[tuple[str, ...], float]:
    """Returns the different instructions in a text, and a number that changes whenever they do."""
    lines = tuple(dict.fromkeys(re.findall(pattern, text)))
    return lines, draw("\n".join(lines))


class Rules(World):
    """Classification. The model confuses whole topics, and one right rule fixes one topic."""

    TASK = "Answer with the ticket's label."
    RULE = r"Give label-\d\d to [\w -]+\."
    TOPICS = range(40)
    FREQUENCIES = tuple(1 / (rank + 3) for rank in TOPICS)
    WRONG_LABELS = 0.04
    FAILURES_READ = 3

    def __init__(self, seed: int, *, is_near_ceiling: bool) -> None:
        super().__init__(seed, self.TASK)
        if is_near_ceiling:
            self._one_unknown_in, self._right, self._too_broad, self._lost, self._slips = 20, 0.3, 0.45, 0.06, 0.1
        else:
            self._one_unknown_in, self._right, self._too_broad, self._lost, self._slips = 2, 0.55, 0.2, 0.02, 0.06

    def _make_ticket(self, number: int, chance: random.Random) -> Ticket:
        topic = self._any_topic(chance)
        label = chance.choice(self.TOPICS) if chance.random() < self.WRONG_LABELS else topic
        return Ticket(number, f"Ticket {number} is about topic-{topic:02}.", label=f"label-{label:02}")

    def _any_topic(self, chance: random.Random) -> int:
        return chance.choices(self.TOPICS, self.FREQUENCIES)[0]

    def answer(self, prompt: str, message: str) -> str:
        rules, wording = _lines_in(self.RULE, prompt)
        _, number, _, _, topic = message.removesuffix(".").split()
        # Any edit changes which cases the model slips on, and a longer prompt makes it slip more.
        if draw(f"{wording} {number}") < self._slips + 0.001 * len(rules):
            return "unsure"
        own, other, single = f"to {topic}", f"like {topic}", f"ticket {number}."
        for rule in reversed(rules):
            if own in rule or single in rule or (other in rule and draw(f"{rule} {number}") < 0.6):
                return rule.split()[1]
        is_known = (int(topic[-2:]) + 1) % self._one_unknown_in
        return f"label-{topic[-2:]}" if is_known else "other"

    def rewrite(self, request: str) -> str:
        chance = random.Random(f"{self.seed} {request}")
        rules = [rule for rule in _lines_in(self.RULE, request)[0] if chance.random() >= self._lost]
        for ticket in self._failures_in(request)[: self.FAILURES_READ]:
            topic, kind = ticket.text.removesuffix(".").split()[-1], chance.random()
            if kind < self._right:
                rules = [rule.replace(f" and any like {topic}", "") for rule in rules if f"to {topic}" not in rule]
                rules.append(f"Give {ticket.label} to {topic}.")
            elif kind < self._right + self._too_broad:
                rules.append(f"Give {ticket.label} to {topic} and any like topic-{self._any_topic(chance):02}.")
            else:
                rules.append(f"Give {ticket.label} to ticket {ticket.number}.")
        return "\n".join([self.TASK, *dict.fromkeys(rules)])

    def _failures_in(self, request: str) -> list[Ticket]:
        """Returns the tickets that the request's prompt fails, and whose right label the request gives."""
        _, *parts = re.split(r"Ticket (\d+) is about", request)
        shown = [(self.ticket(int(number)), after) for number, after in zip(parts[::2], parts[1::2], strict=True)]
        return [each for each, after in shown if each.label in after and self.answer(request, each.text) != each.label]


class Replies(World):
    """Prose. A reply must state four details of its ticket, and each detail has a check of its own.

    There are no labels. Every check asks for a value that only its ticket has, so no two failures look alike. An
    instruction about one kind of detail helps on every ticket that has it, and every line dilutes all the others.
    """

    TASK = "Write a reply to the ticket."
    INSTRUCTION = r"(?:Always state|In one reply state|Take care over) [\w ,]+\."
    KINDS = (
        *("price", "deadline", "refund", "courier", "address", "warranty", "discount", "invoice", "balance", "branch"),
        *("model", "weight", "voucher", "deposit", "postage", "contract", "account", "parcel", "tariff", "receipt"),
    )
    DETAILS = 4
    WELL_KNOWN = 0.97
    DILUTION = 0.002
    REDRAWN = 0.15
    LOST = 0.03
    ACTED_ON = 0.6

    def __init__(self, seed: int, *, is_near_ceiling: bool) -> None:
        chance = random.Random(seed)
        self._weak = {kind: chance.uniform(0.4, 0.8) for kind in chance.sample(self.KINDS, len(self.KINDS) // 2)}
        instructions = [f"Always state the {kind}." for kind in self._weak] if is_near_ceiling else []
        super().__init__(seed, "\n".join([self.TASK, *instructions]))
        self._chances: dict[float, dict[str, float]] = {}

    def _make_ticket(self, number: int, chance: random.Random) -> Ticket:
        details = tuple(f"{kind} {chance.randrange(10**6):06}" for kind in chance.sample(self.KINDS, self.DETAILS))
        return Ticket(number, f"Ticket {number} mentions: {', '.join(details)}", required=details)

    def answer(self, prompt: str, message: str) -> str:
        lines, wording = _lines_in(self.INSTRUCTION, prompt)
        if wording not in self._chances:
            self._chances[wording] = self._chances_under(lines)
        chances = self._chances[wording]
        stated = []
        for detail in message.partition(": ")[2].split(", "):
            # A detail is about as hard under every prompt, but any edit gives some of them a new difficulty.
            luck = draw(f"{wording} {detail}")
            difficulty = luck / self.REDRAWN if luck < self.REDRAWN else draw(detail)
            if difficulty < chances.get(detail, chances[detail.split()[0]]):
                stated.append(detail)
        return f"Thank you for writing. We have noted: {', '.join(stated)}."

    def _chances_under(self, lines: tuple[str, ...]) -> dict[str, float]:
        """Returns the chance that each kind of detail is stated, and each single detail that a line names."""
        chances = {kind: self._weak.get(kind, self.WELL_KNOWN) for kind in self.KINDS}
        for line in lines:
            if general := re.fullmatch(r"Always state the (\w+)(?:, rather than the (\w+))?\.", line):
                if general[2]:
                    chances[general[2]] /= 2
                chances[general[1]] = self.WELL_KNOWN
            elif single := re.fullmatch(r"In one reply state (.+)\.", line):
                chances[single[1]] = 1
        return {name: chance * (1 - self.DILUTION * len(lines)) for name, chance in chances.items()}

    def rewrite(self, request: str) -> str:
        """Reads the note of every failed check in the request, however many there are."""
        chance = random.Random(f"{self.seed} {request}")
        lines = [line for line in _lines_in(self.INSTRUCTION, request)[0] if chance.random() >= self.LOST]
        for kind, value in dict.fromkeys(re.findall(r'contains "(\w+) (\d+)"', request)):
            if chance.random() < self.ACTED_ON:
                other = chance.choice([each for each in self.KINDS if each != kind])
                weights = {
                    f"Always state the {kind}.": 50,
                    f"In one reply state {kind} {value}.": 20,
                    f"Take care over point {chance.randrange(1000)}.": 15,
                    f"Always state the {kind}, rather than the {other}.": 15,
                }
                new = chance.choices(list(weights), list(weights.values()))[0]
                lines = [*(line for line in lines if line != new), new]
        return "\n".join([self.TASK, *lines])


class Invoices(World):
    """Extraction. Each of an invoice's five fields is printed in one of six styles, and the model misreads some styles.

    The prompt has one note for each field, which lists the styles to take care over. The rewriter writes at most two
    notes afresh. It is likelier to understand a style that it sees several times, and overlooks more of a long request.
    """

    TASK = "Extract the invoice's fields as JSON."
    NOTE = r"For the \w+, mind styles [\d ]+\."
    FIELDS = ("date", "total", "supplier", "tax", "reference")
    STYLES = range(6)
    FREQUENCIES = tuple(1 / (rank + 2) for rank in STYLES)
    HARD_PAIRS = 9
    MISREAD = 0.6
    MISREAD_WITH_NOTE = 0.1
    SLIPS = 0.015
    NOTES_REWRITTEN = 2
    UNDERSTOOD = 0.5
    FORGOTTEN = 0.1
    INVENTED = 0.25
    DISTRACTION = 0.05

    def __init__(self, seed: int, *, is_near_ceiling: bool) -> None:
        pairs = [(name, style) for name in self.FIELDS for style in self.STYLES]
        self._hard = set(random.Random(seed).sample(pairs, self.HARD_PAIRS))
        super().__init__(seed, self._prompt_with(self._hard if is_near_ceiling else set()))

    def _prompt_with(self, noted: set[tuple[str, int]]) -> str:
        styles = {name: [str(style) for style in self.STYLES if (name, style) in noted] for name in self.FIELDS}
        notes = [f"For the {name}, mind styles {' '.join(listed)}." for name, listed in styles.items() if listed]
        return "\n".join([self.TASK, *notes])

    @staticmethod
    @lru_cache(maxsize=256)
    def _noted_in(notes: tuple[str, ...]) -> frozenset[tuple[str, int]]:
        return frozenset((note.split()[2][:-1], int(style)) for note in notes for style in re.findall(r"\d", note))

    def _make_ticket(self, number: int, chance: random.Random) -> Ticket:
        fields = {name: f"{chance.randrange(10**6):06}" for name in self.FIELDS}
        printed = [f"{name} {fields[name]} style {chance.choices(self.STYLES, self.FREQUENCIES)[0]}" for name in fields]
        return Ticket(number, f"Invoice {number} shows: {', '.join(printed)}", fields=fields)

    def answer(self, prompt: str, message: str) -> str:
        notes, wording = _lines_in(self.NOTE, prompt)
        noted, read = self._noted_in(notes), {}
        for name, value, style in self._printed_in(message):
            # A note makes a hard style much easier, but also raises doubts about a style that needed none.
            if (name, style) in noted:
                misread = self.MISREAD_WITH_NOTE
            else:
                misread = self.MISREAD if (name, style) in self._hard else 0
            is_wrong = draw(f"{name} {value}") < misread or draw(f"{wording} {name} {value}") < self.SLIPS
            read[name] = f"{value[1:]}?" if is_wrong else value
        return json.dumps(read)

    def _printed_in(self, message: str) -> list[tuple[str, str, int]]:
        return [(name, value, int(style)) for name, value, style in re.findall(r"(\w+) (\d+) style (\d)", message)]

    def rewrite(self, request: str) -> str:
        chance = random.Random(f"{self.seed} {request}")
        noted = set(self._noted_in(_lines_in(self.NOTE, request)[0]))
        shown = [self.ticket(int(number)) for number in re.findall(r"Invoice (\d+) shows", request)]
        errors = Counter[tuple[str, int]]()
        for ticket in shown:
            if chance.random() < 1 / (1 + self.DISTRACTION * len(shown)):
                read = json.loads(self.answer(request, ticket.text))
                errors.update(
                    (name, style) for name, value, style in self._printed_in(ticket.text) if read[name] != value
                )
        for worst, _ in Counter(name for name, _ in errors.elements()).most_common(self.NOTES_REWRITTEN):
            for pair in ((worst, style) for style in self.STYLES):
                if pair in noted and chance.random() < self.FORGOTTEN:
                    noted.remove(pair)
                if chance.random() >= (1 - self.UNDERSTOOD) ** errors[pair]:
                    noted.add(pair)
            if chance.random() < self.INVENTED:
                noted.add((worst, chance.choice(self.STYLES)))
        return self._prompt_with(noted)


WORLDS = {"rules": Rules, "replies": Replies, "invoices": Invoices}
