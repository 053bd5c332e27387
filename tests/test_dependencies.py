"""pyproject.toml declares and pins everything that the code uses."""

import ast
import sys
from importlib import metadata

import pytest
from packaging.utils import canonicalize_name

from tests.support.project import DEVELOPMENT, OPTIONAL, PINS, REQUIRED, ROOT, lower_bound

# pydantic pins pydantic_core to one version, so a bound of our own could only conflict with it.
# chdb is too large for the dev group, so the one test file that uses it is run with `--with chdb`.
NEEDS_NO_DECLARATION = sys.stdlib_module_names | {"rubylab_tui", "tests", "docs", "pydantic_core", "chdb"}


def names_of(requirements):
    return {canonicalize_name(each.name) for each in requirements}


def imported_packages(folder):
    """Yields each file with each top-level package that it imports, inside functions too."""
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from ((path, alias.name.partition(".")[0]) for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield path, node.module.partition(".")[0]


@pytest.mark.parametrize(
    ("folder", "declared"),
    [("rubylab_tui", REQUIRED + OPTIONAL), ("tests", REQUIRED + OPTIONAL + DEVELOPMENT)],
)
def test_every_imported_package_is_declared(folder, declared):
    distributions = metadata.packages_distributions()
    # A script that runs in a child process may import the file beside it, or one from another folder of such scripts.
    child_modules = {path.stem for path in (ROOT / "rubylab_tui").rglob("child/rubylab_*.py")}
    undeclared = {
        package: str(path.relative_to(ROOT))
        for path, package in imported_packages(folder)
        if package not in NEEDS_NO_DECLARATION
        and package not in child_modules
        and not path.with_name(f"{package}.py").exists()
        and names_of(declared).isdisjoint(map(canonicalize_name, distributions.get(package, [package])))
    }
    assert undeclared == {}


def test_every_dependency_has_a_lower_bound():
    assert [each.name for each in REQUIRED + OPTIONAL if not lower_bound(each)] == []


def test_every_dependency_is_pinned():
    assert names_of(REQUIRED + OPTIONAL + DEVELOPMENT) - names_of(PINS) == {"rubylab-tui"}, "Run .ci/pin."
