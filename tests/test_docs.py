import re
from pathlib import Path

from docs.generate_reference import commands_page
from rubylab_tui import keys
from rubylab_tui.cli.main import app
from rubylab_tui.core.workspace.settings import BUILT_IN, parse_settings

ROOT = Path(__file__).parent.parent
REGENERATE = "Run `uv run python docs/generate_reference.py`."


def test_the_page_of_shortcuts_is_current():
    assert (ROOT / "docs/reference/shortcuts.md").read_text() == keys.markdown(), REGENERATE


def test_the_page_of_commands_is_current():
    assert (ROOT / "docs/reference/commands.md").read_text() == commands_page(), REGENERATE


def test_every_command_and_option_is_in_the_manual():
    from typer.main import get_command

    manual = (ROOT / "docs/reference/commands.md").read_text()
    for name, command in get_command(app).with_every_command().commands.items():
        assert f"`rubylab {name}" in manual
        parameters = [
            parameter for each in getattr(command, "commands", {name: command}).values() for parameter in each.params
        ]
        for option in (option for parameter in parameters for option in parameter.opts if option[0] == "-"):
            assert option in manual, (name, option)


def test_the_index_lists_every_page():
    docs = ROOT / "docs"
    listed = set(re.findall(r"\]\(([^)#]+)", (docs / "README.md").read_text()))
    pages = {page.relative_to(docs).as_posix() for page in docs.glob("**/*.md")}
    assert pages - listed == {"README.md"}


def prose_of(page):
    """Returns a page's text without its code blocks, where `#` starts a comment and not a heading."""
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors_of(page):
    """Returns the anchors that GitHub makes from a page's headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_to_a_file_and_a_heading_that_exist():
    broken = []
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/**/*.md")]:
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose_of(page)):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.relative_to(ROOT)}: {link}")
    assert broken == []


def test_the_page_of_providers_has_every_built_in_one_and_its_examples_load():
    page = (ROOT / "docs/reference/providers.md").read_text()
    for provider in BUILT_IN.values():
        assert re.search(rf"\| `{provider.name}` \|.*`{provider.base_url}` \|.*{provider.api_key_env or ''}", page)
    examples = parse_settings("\n".join(re.findall(r"```toml\n(.*?)```", page, re.DOTALL))).providers
    assert {"bedrock", "vertex", "yandex", "gigachat"} <= examples.keys()


def test_the_page_on_extending_shows_the_example_plugins():
    page = (ROOT / "docs/how-to/extend.md").read_text()
    sources = [path.read_text() for path in ROOT.glob("examples/plugins/*/*.py")]
    assert [source in page for source in sources] == [True, True]


def test_the_files_that_the_architecture_names_exist():
    package = ROOT / "rubylab_tui"
    named = re.findall(r"`(\w[\w/]*(?:/|\.py))`", (ROOT / "docs/explanation/architecture.md").read_text())
    assert len(named) > 50
    assert [
        name for name in named if not any((base / name).exists() for base in (ROOT, package, package / "core"))
    ] == []
