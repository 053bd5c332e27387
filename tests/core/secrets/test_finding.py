"""Every secret here is made up. Those in a vendor's shape are joined from parts, so that no scanner reports them."""

import base64
import html
import json
import shlex
from urllib.parse import quote, quote_plus

import pytest

from rubylab_tui.core.domain.environment_use import EnvironmentUse
from rubylab_tui.core.domain.secret_values import Certainty, secrets_in
from rubylab_tui.core.domain.secrets import Secrets

TOKEN = "q7Xw2LmZ9vKd4TbN8rYc3HsJ6fPg1AeU"
PASSWORD = "Tr0ub4dor_3x"
AWKWARD = "Zq7!mK#2&w/+ x'y\"z<éж\\?~>"
PEM_LINES = [base64.b64encode(bytes(range(start, start + 144, 3))).decode() for start in (1, 50, 99)]
PEM = "\n".join(["-----BEGIN " + "PRIVATE KEY-----", *PEM_LINES, "-----END " + "PRIVATE KEY-----"])


def b64(text):
    return base64.b64encode(text.encode()).decode()


def known(name, value):
    return Secrets(secrets_in(name, value))


def test_a_value_is_hidden_under_every_usual_name_for_a_secret():
    names = (
        "DB_PASS PGPASSWORD MYSQL_PWD dbPassword GITHUB_PAT OPENAI_API_KEY_2 API_KEY_PROD SERVICE_CREDENTIALS BOT_AUTH "
        "HASH_SALT PRIVATE SHOP_KEY TOKEN_GITHUB clientSecret X-Api-Key PAROL_BD KLYUCH_API SEKRET ПАРОЛЬ APP_DSN"
    )
    assert [name for name in names.split() if known(name, PASSWORD).hide(f"saw {PASSWORD}.") != "saw [hidden]."] == []


@pytest.mark.parametrize("password", ["sunshine", "hunter2", "x7#Q", "4821", "солнышко", "abcd efgh ijkl mnop"])
def test_a_short_or_wordlike_password_is_hidden(password):
    assert known("DB_PASS", password).hide(f"refused '{password}'") == "refused '[hidden]'"


def test_a_wordlike_password_is_left_inside_other_words_and_in_test_data():
    secrets = known("DB_PASS", "sunshine")
    assert secrets.hide("sunshines") == "sunshines"
    assert secrets.sparing("Is there sunshine?").hide("sunshine, password=sunshine") == "sunshine, password=[hidden]"
    assert known("DB_PASS", "postgres").hide("postgres://u:postgres@h") == "postgres://u:[hidden]@h"


def test_a_secret_inside_a_value_is_hidden_whatever_the_name():
    values = [
        (TOKEN, "{}"),
        (PASSWORD, "host=h password={} dbname=d"),
        ("a b c9", "host=h password='{}' dbname=d"),
        ("p;q r9", "Driver={{ODBC Driver 18}};Server=s;Uid=u;Pwd={{{}}};"),
        ("p&q 9zz", "Server=s;User Id=u;Password={};Encrypt=true"),
        (PASSWORD, "jdbc:postgresql://h/d?user=u&password={}&ssl=true"),
        (PASSWORD, "jdbc:oracle:thin:scott/{}@h:1521:x"),
        (TOKEN + "+/==", "AccountName=a;AccountKey={};EndpointSuffix=core.windows.net"),
        (TOKEN, "https://a.example/c?sv=2022&sig={}"),
        (PASSWORD, "redis://:{}@h:6379/0"),
        ("p@ss/w#rd9", "postgres://u:{}@h/d"),
        (TOKEN, "https://{}@sentry.example/1"),
        (PASSWORD, "u:{}@tcp(h:3306)/d"),
        (TOKEN, "https://chat.example/hooks/{}"),
        (PASSWORD, '{{"X-Api-Key": "{}"}}'),
        (PASSWORD, "Authorization: Bearer {}"),
        (PASSWORD, "--user u --password {}"),
        (PEM_LINES[1], json.dumps({"private_key": PEM}).replace("{", "{{").replace("}", "}}")),
        (PEM_LINES[1], b64(PEM)),
    ]
    missed = [form for secret, form in values if known("THING", form.format(secret)).hide(secret) != "[hidden]"]
    assert missed == []


@pytest.mark.parametrize("secret", [AWKWARD, "p@ss w/9", "пароль-9ж"])
def test_a_secret_is_hidden_in_its_usual_encodings(secret):
    spellings = [
        quote(secret),
        quote(secret, safe="").replace("%2F", "%2f").replace("%D0", "%d0"),
        quote_plus(secret),
        quote(quote(secret)),
        "".join(f"%{byte:02X}" for byte in secret.encode()),
        json.dumps(secret),
        json.dumps(json.dumps(secret, ensure_ascii=False)),
        json.dumps(secret).replace("/", "\\/"),
        repr(repr(secret)),
        repr(secret.encode()),
        html.escape(secret),
        html.escape(json.dumps(secret)),
        quote(json.dumps(secret)),
        shlex.quote(secret),
        secret.encode().hex().upper(),
        base64.urlsafe_b64encode(secret.encode()).decode(),
        *(b64(f"{before}{secret}!") for before in ("", "u", "u:")),
    ]
    secrets = known("DB_PASS", secret)
    for spelling in spellings:
        before, placeholder, after = secrets.hide(spelling).partition("[hidden]")
        assert (placeholder, len((before + after).replace("&quot;", "")) <= 8) == ("[hidden]", True), spelling


def test_a_secret_that_was_cut_short_is_hidden_and_a_similar_value_is_not():
    secrets = known("SHOP_KEY", TOKEN)
    assert secrets.hide(f"'{TOKEN[:14]}...{TOKEN[-13:]}'") == "'[hidden]...[hidden]'"
    assert secrets.hide(f"{TOKEN[:14]}other") == f"{TOKEN[:14]}other"


def test_harmless_variables_are_not_secrets():
    lines = (
        "PARTITION_KEY=order_id SORT_KEY=created_at TOKENIZER=cl100k_base MAX_TOKENS=100000000000 PASS_RATE=0.95 "
        f"PUBLIC_KEY_ID={TOKEN} GIT_COMMIT={TOKEN.encode().hex()[:40]} ASSISTANT=asst_{TOKEN} PWD=/home/me/work "
        "LLM=meta-llama/Meta-Llama-3.1-70B-Instruct-Turbo CACHE_KEY=user:123:profile S3_KEY=reports/2024/q1.csv "
        "STOP_TOKEN=<|endoftext|> AUTH_METHOD=client_credentials CREDENTIALS=secrets/account.json COMPASS=northwest "
        "WEBHOOK_URL=https://shop.example/api/webhooks/orders SECRET_NAME=prod/db/main JIRA_KEY=SUPPORT-48213 "
        f"SHEET=https://docs.example/d/{TOKEN}/edit TENANT=3f9a1c2b-7d4e-4f60-8182-93a4b5c6d7e8 AUTHOR=Dostoevsky "
        "PARCEL=1Z999AA10123456784 REPO=git@git.example:acme/bot.git DB_URL=postgres://shop@db:5432/shop "
        "EMBED_KEY=text-embedding-3-small OPENAI_API_KEY=ollama OTHER_API_KEY=your-key-here SALT_ROUNDS=12"
    )
    assert [line for line in lines.split() if secrets_in(*line.split("=", 1))] == []


def test_well_known_shapes_are_hidden_without_any_variable():
    jwt = ".".join([b64('{"alg":"HS256"}'), b64('{"sub":"12345"}'), TOKEN])
    texts = {
        "key\\n" + "gh" + f"p_{TOKEN}abcd.": "key\\n[hidden].",
        "sk-" + f"proj-{TOKEN}": "[hidden]",
        "AK" + "IA" + TOKEN[:16].upper(): "[hidden]",
        f"jwt={jwt}": "jwt=[hidden]",
        f"postgres://u:{PASSWORD}@h": "postgres://u:[hidden]@h",
        f"Basic {b64('ann:pw1234')}": "Basic [hidden]",
        f"DB_PASSWORD={PASSWORD}": "DB_PASSWORD=[hidden]",
        PEM: PEM.replace("\n".join(PEM_LINES), "[hidden]"),
        json.dumps(PEM): json.dumps(PEM.replace("\n".join(PEM_LINES), "[hidden]")),
    }
    assert {text: Secrets().hide(text) for text in texts} == texts
    assert Secrets().hide({"access_token": TOKEN, "n": 1}) == {"access_token": "[hidden]", "n": 1}


def test_answers_that_only_resemble_secrets_are_left_alone():
    answer = [
        f"commit {TOKEN.encode().hex()[:40]}, order {TOKEN}, sk-learn-is-a-library-for-python",
        "Use postgres://user:password@host/db, send 'Bearer YOUR_TOKEN_HERE', and read Basic Information.",
        "password = os.environ['DB_PASSWORD']; api_key=settings.openai_api_key; password: required",
        "AK" + "IAIOSFODNN7EXAMPLE",
        {"next_page_token": TOKEN, "idempotency_key": TOKEN},
    ]
    assert Secrets().hide(answer) is answer


def test_a_short_secret_is_hidden_only_where_it_stands_alone():
    secrets = Secrets([*secrets_in("CARD_PIN", "2026"), *secrets_in("DB_PASS", "support")])
    ordinary = (
        "ORD-2026-00002|2026-12-01|01.12.2026|12/01/2026|2026.50|2026,50|report_2026|1 December 2026|Dec 1st, 2026"
        "|1 декабря 2026|support@shop.example|support-team|shop.example/support"
    )
    assert [text for text in ordinary.split("|") if secrets.hide(text) != text] == []
    alone = ["It is 2026.", "pin:2026", "/pin/2026", "ann,2026,x", "u:support@db.example", "password=support.Then"]
    assert [text for text in alone if "[hidden]" not in secrets.hide(text)] == []


def test_a_random_value_is_hidden_after_any_label_for_a_credential():
    labels = ["/reset?token=", "?a=1&key=", "/back?code=", "#id_token=", "resetToken: ", "X-Auth: "]
    assert [each for each in labels if Secrets().hide(f"{each}b8F3kQ92LmZx7Tq1Vc") != f"{each}[hidden]"] == []
    ordinary = [f"?pageToken={TOKEN}", f"?sort_key={TOKEN}", "?code=SUMMER2026", "token: unexpected", {"code": TOKEN}]
    assert Secrets().hide(ordinary) is ordinary


def test_a_key_in_a_query_is_a_secret_only_if_it_looks_like_a_credential():
    def found(value):
        secrets = secrets_in("url", f"https://bot.example/chat?v=2&key={value}&lang=en")
        return [each.value for each in secrets if each.certainty is Certainty.CERTAIN]

    credentials = ["Zq9plum71harbour", "plum71harbour9", "blue7horsebattery", "live-Secr3tQuery4", "k7Hq2mXp", TOKEN]
    assert [value for value in credentials if value not in found(value)] == []
    harmless = "price 2024-01 order_id sales2024report top10products Q3Revenue2024 utf8mb4 ORD-2026-00002 ${BOT_KEY}"
    assert [value for value in harmless.split() if found(value)] == []


def test_the_key_of_a_cache_or_a_queue_is_no_secret():
    keys = ["queue:jobs:1700000000", "jobs:1700000000123", "user/123456789012/cart", "jobs_1700000000"]
    assert [key for key in keys if secrets_in("REDIS_KEY", key)] == []
    assert secrets_in("REDIS_KEY", f"app:live:{TOKEN}")


def test_a_long_list_of_tokens_is_hidden():
    assert Secrets().hide(" ".join("gh" + f"p_{TOKEN}{n}" for n in range(200))) == " ".join(["[hidden]"] * 200)


def test_a_recording_loses_a_word_or_a_number_only_where_it_is_called_a_password():
    secrets = Secrets([*secrets_in("CARD_PIN", "2026"), *secrets_in("DB_PASS", "support"), *secrets_in("PAT", TOKEN)])
    ordinary = {"year": "2026", "reply": '{"year": 2026, "team": "support"}'}
    hidden = secrets.hide(EnvironmentUse(tape=[ordinary, {"pin": "2026", "log": f"password=support {TOKEN}"}]))
    assert hidden.tape == [ordinary, {"pin": "[hidden]", "log": "password=[hidden] [hidden]"}]


@pytest.mark.parametrize(
    ("text", "is_secret"),
    [
        ("PWD={}\nUSER=me", False),
        ("USER=me\\nOLDPWD={}", False),
        ('declare -x PWD="{}"', False),
        ('{{"pwd": "{}"}}', False),
        ("cd work; PWD={}; ls", False),
        ("DSN=shop;UID=me;PWD={}", True),
        ("PWD={}; Server=db", True),
        ("MYSQL_PWD={}", True),
    ],
)
def test_the_shells_folder_is_no_password(text, is_secret):
    path = "/tmp/yard-0d1pm5nk/d59c10da0cde/work"
    assert (path not in Secrets(()).hide(text.format(path))) is is_secret
    assert PASSWORD not in Secrets(()).hide(text.format(PASSWORD))


def test_a_parameter_that_is_named_like_a_credential_needs_no_random_value():
    def is_hidden(query):
        address = f"https://bot.example/chat?v=2&{query}&lang=en"
        return Secrets(secrets_in("url", address)).sparing(query.partition("=")[2]).hide(address) != address

    weak = "key=swordfish key=letmein key=abc key=123456 key=open_sesame key=p%40ss! Key=admin shop-key=tulip sig=tulip"
    weak += " token=tulip auth=tulip access_key=tulip userkey=tulip key_prod=tulip"
    assert [query for query in weak.split() if not is_hidden(query)] == []
    harmless = "key=price key=order_id key=createdAt key=2024-01 key=ORD-17 key={{input}} key=${K} key=none key=EXAMPLE"
    assert [query for query in f"{harmless} sort_key=tulip monkey=tulip license=mit".split() if is_hidden(query)] == []


@pytest.mark.parametrize("name", ["UV_PROJECT_ENVIRONMENT", "CACHE_KEY", "GOOGLE_APPLICATION_CREDENTIALS"])
def test_a_path_with_random_folder_names_is_no_secret(name):
    paths = [
        "/tmp/tmp.wvmGqvF5Xs/venv",
        "/var/folders/zz/q8Zk3vXw9Rb2TjL7yHn0000gn/T",
        "/nix/store/9krlzvny65gdc8s7kpb6",
    ]
    assert [secrets_in(name, path) for path in paths] == [(), (), ()]
    assert secrets_in(name, "/9jQw4AqSkZJRgABAQ/x7Lm2Vp8TzK")
