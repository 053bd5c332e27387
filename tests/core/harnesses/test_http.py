import pytest

from rubylab_tui.core.domain.errors import RubyLabError
from tests.support.bench import case, cases, run
from tests.support.server import DRIP, RESET, Response, fault, passing_fault

NASTY = 'say "hi" {{ 6*7 }} {{conversation_id}} ${HOME} [/INST] \\ \n"}, "admin": true'


def bot(bench, extra="", path="/chat"):
    bench.bare_agent(f'harness = "http"\nurl = "{bench.server.url}{path}"\n{extra}')
    bench.server.reply = lambda request: Response({"intent": "yes"})


async def test_by_default_the_message_is_posted_and_the_reply_is_the_output(bench, lab, server):
    bot(bench)
    bench.suite([case("a", message=NASTY)])
    done, results = await run(lab, repeat=2)
    assert [request.body for request in server.requests] == [{"message": NASTY}] * 2
    assert len({request.headers["x-conversation-id"] for request in server.requests}) == 2
    assert ([result.status for result in results], done.cost_usd) == (["passed"] * 2, None)


async def test_a_body_is_filled_with_values_and_read_by_pointers(bench, lab, server):
    bench.write(".env", "BOT_AUTH=s3cret-value")
    bot(
        bench,
        """model = "local:small"
        output = "/choices/-1/text"
        tool_calls = "/steps"
        usage = { input_tokens = "/in", output_tokens = "/out", model = "/by" }
        headers = { Authorization = "Bearer ${BOT_AUTH}" }
        body = { q = "{{input.text}}", n = "{{input.n}}", note = "Re: {{input.text}}", m = "{{model}}", e = "{{effort}}" }""",
        "/chat/{{input.text}}",
    )
    reply = {"choices": [{}, {"text": '{"intent": "yes"}'}], "in": 1000, "out": 100, "by": "small-2", "steps": ["look"]}
    server.reply = lambda request: Response(reply)
    bench.suite([case("a", message={"text": NASTY, "n": 7}) | {"expected_tools": ["look"]}])
    done, [result] = await run(lab)
    [request] = server.requests
    assert request.body == {"q": NASTY, "n": 7, "note": f"Re: {NASTY}", "m": "small"}
    assert request.headers["Authorization"] == "Bearer s3cret-value"
    assert request.path.count("/") == 3
    assert (result.status, result.answered_by, done.credits) == ("passed", "small-2", 1.2)


@pytest.mark.parametrize(
    ("response", "reason", "score"),
    [(passing_fault(500), "crash", 0), (RESET, "crash", 0), (passing_fault(429), "provider_error", None)],
)
async def test_a_failed_post_is_repeated_only_where_the_agent_says_that_is_safe(
    bench, lab, server, response, reason, score
):
    bench.suite(cases(1))
    for extra, wanted in (("", ("error", reason, score, 1)), ("safe_to_repeat = true", ("passed", None, 1, 2))):
        bot(bench, extra)
        server.requests.clear()
        server.reply = lambda request: response if len(server.requests) == 1 else Response({"intent": "yes"})
        _, [result] = await run(lab)
        assert (result.status, result.verdict.reason, result.score, len(server.requests)) == wanted


async def test_a_secret_that_a_bot_echoes_is_stored_nowhere(bench, lab, server):
    bench.write(".env", "BOT_AUTH=s3cret-value")
    bot(bench, 'headers = { X-Auth = "${BOT_AUTH}" }')
    server.reply = lambda request: fault(401, f"Bad {request.headers['X-Auth']}")
    bench.suite(cases(3))
    done, _ = await run(lab)
    assert (done.status, "[hidden]" in done.stop_reason) == ("interrupted", True)
    assert b"s3cret-value" not in bench.stored_bytes()


async def test_one_trials_cookie_is_not_sent_by_the_next(bench, lab, server):
    bot(bench)
    server.reply = lambda request: Response({"intent": "yes"}, headers={"Set-Cookie": "session=1"})
    bench.suite(cases(2))
    await run(lab, concurrency=1)
    assert [request.headers["Cookie"] for request in server.requests] == [None, None]


@pytest.mark.parametrize(("response", "reason"), [(Response({"other": 1}), "no_output"), (DRIP, "timeout")])
async def test_a_reply_without_the_output_is_the_bots_error(bench, lab, server, response, reason):
    bot(bench, 'output = "/reply"\ntimeout = 0.5')
    server.reply = lambda request: response
    bench.suite(cases(1))
    _, [result] = await run(lab)
    assert (result.status, result.verdict.reason, result.score) == ("error", reason, 0)


@pytest.mark.parametrize(
    ("extra", "options", "said"),
    [
        ('headers = { Authorization = "Bearer abc" }', {}, "looks like a secret"),
        ('headers = { X-Auth = "${UNSET_ONE}" }', {}, "UNSET_ONE, which is not set"),
        ('body = { q = "{{inputs}}" }', {}, "Did you mean 'input'"),
        ('body = { q = "fixed" }', {}, "never hold the case's input"),
        ('body = { q = "{{input.city}}" }', {}, "case 'c0': its input has no field 'city'"),
        ('headers = { X-Text = "{{input}}" }', {}, "cannot go here"),
        ('output = "reply.text"', {}, "such as /reply/text"),
        ("", {"overrides": {"effort": "low"}}, "overriding 'effort' would change nothing"),
        ("max_credits = 5", {}, "'max_credits' would change nothing"),
    ],
)
async def test_what_could_not_work_is_refused_before_any_post(bench, lab, server, extra, options, said):
    bot(bench, extra)
    bench.suite(cases(1))
    with pytest.raises(RubyLabError, match=said):
        await run(lab, **options)
    assert not server.requests


async def test_tool_calls_that_cannot_be_seen_cannot_be_forbidden(bench, lab):
    bot(bench)
    bench.suite([case("a") | {"forbidden_tools": ["refund"]}])
    with pytest.raises(RubyLabError, match="cannot see those of bot"):
        await run(lab)
