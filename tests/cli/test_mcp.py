"""`caveat mcp`, with the official client."""

import os
import subprocess
import sys

import pytest
from mcp import Client, StdioServerParameters

from support.detectors import flagging_from


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_the_tool_checks_the_project_and_nothing_outside_it(tiny, tmp_path, mode):
    (project := tmp_path / "project").mkdir()
    subprocess.run(["git", "init", "-q"], cwd=project, check=True)
    (project / "a.py").write_text("import os\nos.path.joinpath('a')\n")
    (tmp_path / "private.py").write_text("private()\n")
    (project / "link.py").symlink_to(tmp_path / "private.py")
    flags = ["--model", str(tiny()), "--detector", str(flagging_from(1.0, tmp_path / "never"))]
    server = StdioServerParameters(
        command=sys.executable, args=["-m", "caveat.cli", "mcp", *flags], cwd=project, env=dict(os.environ)
    )
    async with Client(server, mode=mode) as client:
        (tool,) = (await client.list_tools()).tools
        assert (tool.name, tool.annotations.read_only_hint) == ("check", True)
        for arguments in ({}, {"paths": ["."]}, {"paths": [str(project / "a.py")], "top": 1}):
            text = (await client.call_tool("check", arguments)).content[0].text
            assert "a.py:2: os.path has no attribute `joinpath`" in text and "private" not in text
            assert text.endswith("1 of 2 lines are flagged")
        for path in ("../private.py", "link.py", str(tmp_path)):
            result = await client.call_tool("check", {"paths": [path]})
            assert result.is_error and "is outside the project" in result.content[0].text
