"""The server outlives an exception in a pass of the model."""

import shutil
import sys

import pytest
from pygls.exceptions import JsonRpcException

from caveat.core.storage import cache_folder
from support.editor import until

# While the file that is named first exists, each pass fails after it has changed its key-value cache.
FAULTY_SERVER = """
import os, sys
from caveat.cli.main import main
from caveat.core.llm.backends.cpu.backend import CpuBackend

forward = CpuBackend._forward

def faulty(*arguments, **named):
    result = forward(*arguments, **named)
    if os.path.exists(sys.argv[1]):
        raise RuntimeError("the device is out of memory")
    return result

CpuBackend._forward = faulty
main(["serve"])
"""


async def test_a_failed_pass_is_reported_and_the_next_results_are_right(editor, tiny, tmp_path):
    fault = tmp_path / "fault"
    settings = {"model": str(tiny()), "maxLines": 1, "threads": 1, "evidence": False}
    await editor.launch([sys.executable, "-c", FAULTY_SERVER, str(fault)], settings)
    editor.open("price = 2\ntotal = price * ‸")
    checked = await editor.execute("caveat.check", {"uri": editor.uri})

    fault.touch()
    assert not await editor.request()
    await until(lambda: "failed" in editor.states)
    editor.insert("3")  # The check of the text without it is cached.
    with pytest.raises(JsonRpcException, match="the device is out of memory"):
        await editor.execute("caveat.check", {"uri": editor.uri})

    fault.unlink()
    editor.open("price = 2\ntotal = price * ‸")
    shutil.rmtree(cache_folder() / "checks")
    assert await editor.execute("caveat.check", {"uri": editor.uri}) == checked
    assert await editor.request()
    await editor.ready()
