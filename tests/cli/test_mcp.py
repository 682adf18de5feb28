"""`caveat mcp`, with the official client."""

import os
import subprocess
import sys

import anyio
import pytest
from mcp import Client, StdioServerParameters
from mcp.types import ListRootsResult, Root

from support.detectors import flagging_from
from support.repositories import repository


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


def server_in(folder, *flags, **environment):
    arguments = ["-m", "caveat.cli", "mcp", *map(str, flags)]
    return StdioServerParameters(
        command=sys.executable, args=arguments, cwd=folder, env=os.environ | environment
    )


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_a_server_in_the_home_folder_takes_the_clients_root_and_loose_arguments(tiny, tmp_path, mode):
    repository(tmp_path / "project", {"a.py": "".join(f"nope_{number}()\n" for number in range(15))})
    server, steps = server_in(tmp_path, "--model", tiny(), HOME=str(tmp_path)), []

    async def roots(context):
        return ListRootsResult(roots=[Root(uri=(tmp_path / "project").as_uri())])

    async def progress(step, total, message):
        steps.append(step)

    async with Client(server, mode=mode, list_roots_callback=roots) as client:
        for arguments in ({"paths": "a.py"}, {"paths": None, "base": None, "top": None, "staged": None}):
            steps.clear()
            result = await client.call_tool("check", arguments, progress_callback=progress)
            assert (
                "a.py:12: `nope_11`" in result.content[0].text
                and "3 more are left out" in result.content[0].text
            )
            assert steps and steps == sorted(set(steps))
    async with Client(server, mode=mode) as client:
        assert "`caveat mcp FOLDER`" in (await client.call_tool("check", {})).content[0].text


async def test_a_cancelled_call_stops_and_frees_the_server(tiny, tmp_path):
    """The checker of the first call would answer only long after this test's own time-out."""
    project = repository(tmp_path / "project", {"a.ts": "a();\n", "b.py": "nope()\n"})
    async with Client(server_in(project, "--model", tiny(), "--checker", "typescript=sleep 1000")) as client:
        with anyio.CancelScope() as call:

            async def cancel(*_):
                call.cancel()

            await client.call_tool("check", {}, progress_callback=cancel)
        with anyio.fail_after(80):
            assert (
                "`nope` is not defined"
                in (await client.call_tool("check", {"paths": ["b.py"]})).content[0].text
            )
