"""Follows the manual's two pages as a reader would: saves each program, and runs each command in order."""

import os
import re
import subprocess
from pathlib import Path

import pytest

BINDINGS = Path(__file__).resolve().parent


@pytest.mark.parametrize("page", ["c.md", "python.md"])
def test_page(page: str, tmp_path: Path) -> None:
    blocks = re.findall(r"^```(\w*)\n(.*?)^```$", (BINDINGS.parent / "docs" / page).read_text(), re.M | re.S)
    script = "".join(body for language, body in blocks if language == "sh")
    for language, body in blocks:
        if language not in ("sh", "text"):
            # The first line is a comment with the file's name.
            name = body.split()[1]
            assert name in script
            (tmp_path / name).write_text(body)
    (tmp_path / "bindings").symlink_to(BINDINGS)

    # A failure on the left of && would not stop the shell.
    script = script.replace("$HOME", str(tmp_path)).replace(" && ", "\n")
    variables = {name: value for name, value in os.environ.items() if name != "CYCLOMETER_EVENTS"}
    done = subprocess.run(
        ["bash", "-euc", "exec 2>&1\n" + script], cwd=tmp_path, env=variables, stdout=subprocess.PIPE, text=True
    )
    assert done.returncode == 0, done.stdout

    # Numbers differ from machine to machine, and the events that are shown do not.
    (shown,) = (body for language, body in blocks if language == "text")
    events = re.findall(r"^ *[≈–\d].*?  ([a-z-]+)  ", shown, re.M)
    assert events
    assert [event for event in events if f"  {event}  " not in done.stdout] == []
