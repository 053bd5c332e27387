"""A trace stays small whatever an agent reports, says what it left out, and shows no part of a secret."""

import random
import re
import string

import pytest

from rubylab_tui.core.domain.attempt import EventKind
from rubylab_tui.core.domain.secrets import Secrets
from rubylab_tui.core.running.trace_limits import TraceRoom, shortened
from tests.support.bench import cases, traced


def letters(length, seed):
    return "".join(random.Random(seed).choices(string.ascii_letters + string.digits, k=length))


KEY_LINES = "\n".join(letters(64, line) for line in range(12))
SECRETS = {
    "known": ("", letters(40, 1), ""),
    "labelled": ("password = ", letters(24, 2), ""),
    "private key": ("-----BEGIN PRIVATE KEY-----\n", KEY_LINES, "\n-----END PRIVATE KEY-----"),
}


@pytest.mark.parametrize("name", SECRETS)
def test_no_cut_shows_a_part_of_a_secret(name):
    secrets = Secrets()
    secrets.add_key(SECRETS["known"][1])
    whole, value = "".join(SECRETS[name]), SECRETS[name][1]
    parts = {value[at : at + 5] for at in range(len(value) - 4)}
    padding = "~" * 1000
    text = f"{padding}{whole}\n{padding * 3}{whole}\n{padding}"
    for kept in range(990, 1010 + len(whole), 1 + len(whole) // 25):
        shown = secrets.hide(shortened(text, 2 * kept + 60, secrets))
        assert not [part for part in parts if part in shown]
        assert shown.startswith("~" * 500) and shown.endswith("~" * 500)  # noqa: PT018


def test_many_large_events_stay_within_a_total_and_the_answer_stays_whole():
    room, body = TraceRoom(Secrets()), "a " * 50_000
    sizes = [len(room.fitted(EventKind.REPLY, "HTTP 200", body, len(body))) for _ in range(90)]
    assert (sizes[0], sizes[-1] <= 500) == (len(body), True)
    assert (
        room.fitted(EventKind.MESSAGE, "Agent", body, len(body))
        == room.fitted(EventKind.TOOL_CALL, "Call a", body, len(body))
        == body
    )


async def test_a_function_that_reports_too_much_still_passes_and_its_trace_says_what_is_missing(bench, lab):
    code = """
        def answer(message, context):
            context.step("t" * 200_000, "first " + "x" * 40_000_000 + " last")
            context.report_tool_call("read", {"file": "a"}, {"lines": ["y" * 1000] * 1000})
            print("line\\n" * 100_000)
            for number in range(50_000):
                context.step("Again")
            return {"intent": "yes"}
    """
    bench.python_agent(code)
    bench.suite(cases(1))
    _, [result] = await traced(lab)
    assert result.status == "passed"
    step, _, returned, *_, note, printed, _ = result.trace[2:]
    start, left_out, end = re.split(r" … \[cut: ([\d,]+) more characters\] … ", step.body)
    assert (start[:6], end[-5:], len(start + end) + int(left_out.replace(",", ""))) == ("first ", " last", 40_000_011)
    assert max(len(step.body), len(returned.body)) <= 100_000
    assert len(step.title) <= 500
    assert (len(result.trace), note.title) == (1003, "Steps after the first 1,000 are left out")
    assert printed.body.startswith("[cut: 434,")
