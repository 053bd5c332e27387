import os
import subprocess
import sys

TEST = """
def test_loaders():
    from rubylab_tui.core.domain import errors

    assert type(errors.__loader__).__name__ == "SourceFileLoader"
    assert type(__loader__).__name__ == "AssertionRewritingHook"
"""


def test_pytest_rewrites_the_users_tests_but_not_rubylabs_modules(tmp_path):
    (tmp_path / "test_loaders.py").write_text(TEST)
    # pytest marks the package in the same way when it finds the plugin of an installed wheel.
    (tmp_path / "conftest.py").write_text('import pytest\npytest.register_assert_rewrite("rubylab_tui.core")\n')
    session = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "rubylab_tui.pytest_plugin"],
        cwd=tmp_path,
        env={**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )
    assert "1 passed" in session.stdout, session.stdout
