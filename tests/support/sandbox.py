import shutil
import subprocess

import pytest

WORKS = (
    bool(shutil.which("bwrap"))
    and not subprocess.run(["bwrap", "--unshare-all", "--ro-bind", "/", "/", "true"], capture_output=True).returncode
)
needs_sandbox = pytest.mark.skipif(not WORKS, reason="bubblewrap is not installed, or cannot make namespaces here")


def processes_with(word):
    listed = subprocess.run(["ps", "-eww", "-o", "stat=,args="], capture_output=True, text=True).stdout
    return [line for line in listed.split("\n") if word in line and not line.startswith("Z")]
