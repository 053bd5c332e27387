import re
from pathlib import Path

from rubylab_tui import keys
from rubylab_tui.cli.main import app

ROOT = Path(__file__).parent.parent


def test_the_page_of_keys_is_the_table_of_keys():
    assert (ROOT / "docs/keys.md").read_text() == keys.markdown(), "docs/development.md says how to write it again"


def test_every_command_and_option_is_in_the_manual():
    from typer.main import get_command

    manual = (ROOT / "docs/commands.md").read_text()
    for name, command in get_command(app).commands.items():
        assert f"`rubylab {name}" in manual
        parameters = [
            parameter for each in getattr(command, "commands", {name: command}).values() for parameter in each.params
        ]
        for option in (option for parameter in parameters for option in parameter.opts if option[0] == "-"):
            assert option in manual, (name, option)


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)
