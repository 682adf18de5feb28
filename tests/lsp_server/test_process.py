"""The server as a process: its output, its cost before it is needed, its failures, and its end."""

import asyncio
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcRequestCancelled

from support import SMALL_MODEL
from support.editor import SERVE, environment, gone, scripted_command, until
from support.hub import NAME

CODE = Path(asyncio.__file__).parent


def framed(**message):
    body = json.dumps({"jsonrpc": "2.0", **message}).encode()
    return b"Content-Length: %d\r\n\r\n%s" % (len(body), body)


def test_standard_output_holds_only_messages(plain_detector, tmp_path):
    command = scripted_command(script="1\n", noisy=True, detector=plain_detector, log=tmp_path / "log")
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, env=environment()) as server:
        document = {"uri": "file:///a.py", "languageId": "python", "version": 0, "text": "x = "}
        place = {
            "textDocument": document,
            "position": {"line": 0, "character": 4},
            "context": {"triggerKind": 1},
        }
        server.stdin.write(
            framed(id=1, method="initialize", params={"capabilities": {}})
            + framed(method="initialized", params={})
            + framed(method="textDocument/didOpen", params={"textDocument": document})
            + framed(id=2, method="textDocument/inlineCompletion", params=place)
        )
        server.stdin.flush()
        message = {}
        while message.get("id") != 2:
            length = re.fullmatch(rb"Content-Length: (\d+)\r\n", server.stdout.readline())
            assert server.stdout.readline().startswith(b"Content-Type")
            assert server.stdout.readline() == b"\r\n"
            message = json.loads(server.stdout.read(int(length[1])))
        assert message["result"][0]["insertText"] == "1"
        server.stdin.close()
        assert server.stdout.read() == b""
        assert server.stderr.read().count(b"hi\n") == 3


async def ends_on_hang_up(editor):
    family = [editor.process, *editor.process.children(recursive=True)]
    editor.hang_up()
    return await until(lambda: gone(family), 3)


async def test_ending_during_a_download(editor, hub):
    hub.fault = "stall"
    await editor.launch(SERVE, {"model": NAME}, **hub.environment)
    editor.open("x = ‸")
    await until(lambda: hub.stalled and "downloading" in editor.states)
    assert await ends_on_hang_up(editor)


async def test_ending_during_a_load(scripted):
    editor = await scripted("1\n", {"load_seconds": 600})
    editor.open("x = ‸")
    await until(lambda: editor.events("load"))
    assert await ends_on_hang_up(editor)


async def test_ending_during_a_decode(scripted):
    editor = await scripted("1\n", {"seconds": 600})
    editor.open("x = ‸")
    answer = editor.request()
    await until(lambda: editor.events("decode"))
    assert await ends_on_hang_up(editor)
    await asyncio.gather(answer, return_exceptions=True)


async def retraining(editor, tiny):
    await editor.launch(SERVE, {"model": str(tiny())})
    params = types.ExecuteCommandParams("caveat.retrain", [{"source": CODE.as_uri()}])
    answer = editor.protocol.send_request_async("workspace/executeCommand", params, "retrain")
    await until(lambda: editor.process.children() and len(editor.progress) > 1)
    return answer, editor.process.children()


async def test_ending_during_retraining(editor, tiny):
    answer, _ = await retraining(editor, tiny)
    assert await ends_on_hang_up(editor)
    await asyncio.gather(answer, return_exceptions=True)


async def test_retraining_ends_with_a_killed_server(editor, tiny):
    answer, children = await retraining(editor, tiny)
    editor.process.kill()
    assert await until(lambda: gone(children), 30)
    await asyncio.gather(answer, return_exceptions=True)


async def test_cancelling_a_retraining_stops_the_work(editor, tiny):
    answer, children = await retraining(editor, tiny)
    editor.cancel_request(types.CancelParams("retrain"))
    with pytest.raises(JsonRpcRequestCancelled):
        await answer
    assert await until(lambda: gone(children), 30)
    with pytest.raises(JsonRpcException, match="retraining failed: /nowhere does not exist"):
        await editor.execute("caveat.retrain", {"source": "/nowhere"})


async def test_the_client_dies_and_the_pipe_stays_open(editor):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as client:
        await editor.launch(SERVE, process_id=client.pid)
        client.kill()
    assert await until(lambda: gone([editor.process]), 10)


def test_a_length_that_is_no_number_ends_the_server_with_a_message():
    with subprocess.Popen(SERVE, stdin=subprocess.PIPE, stderr=subprocess.PIPE, env=environment()) as server:
        server.stdin.write(b"Content-Length: abc\r\n\r\n{}")
        server.stdin.flush()
        assert server.wait(60) == 1
        assert b"Content-Length header that is not valid" in server.stderr.read()


async def test_shutdown_then_exit(editor):
    await editor.launch(SERVE)
    await editor.shutdown_async(None)
    editor.exit(None)
    assert await editor._server.wait() == 0


@pytest.mark.skipif(not hasattr(psutil.Process, "memory_maps"), reason="needs the list of loaded libraries")
async def test_nothing_is_loaded_until_it_is_needed(editor, tiny):
    def has_mapped(name):
        return any(name in mapping.path for mapping in editor.process.memory_maps())

    await editor.launch(SERVE, {"model": str(tiny())})
    editor.open("KEY=‸", ".env")
    assert await editor.request() == []
    await asyncio.sleep(1)
    assert not has_mapped(".packed")
    assert editor.states == []
    editor.open("x = ‸")
    await editor.ready()
    await editor.request()
    await editor.execute("caveat.check", {"uri": editor.uri})
    assert has_mapped(".packed")
    assert not has_mapped("torch")


async def test_each_failure_is_told_once_and_the_server_recovers(editor, hub, tiny, plain_detector, tmp_path):
    async def failure(**settings):
        editor.messages.clear()
        editor.configure(**settings)
        await until(lambda: editor.messages)
        assert await editor.request(invoked=False) == await editor.request(invoked=True) == []
        (message,) = editor.messages
        return message

    await editor.launch(SERVE, {"enabled": False}, **hub.environment)
    editor.open("x = ‸")
    await editor.settle()
    assert "unknown model 'no/such'" in await failure(enabled=True, model="no/such")
    damaged = shutil.copytree(plain_detector, tmp_path / "damaged")
    (damaged / "weights.safetensors").write_bytes(b"")
    assert "is damaged" in await failure(enabled=True, model=NAME, detector=str(damaged))
    assert "is for the model" in await failure(enabled=True, model=NAME, detector="smollm2-360m")
    editor.configure(enabled=True, model=NAME)
    await editor.ready()
    await until(lambda: "generic detector" in editor.messages[-1])
    assert [event.value["kind"] for event in editor.progress][-1] == "end"


@pytest.mark.real
async def test_a_whole_session_with_the_real_model(editor):
    await editor.launch(SERVE, {"model": SMALL_MODEL, "sensitivity": "strict", "maxLines": 4})
    editor.open("import os\n\n\ndef summarise(orders, rate):\n    report = {}\n    ‸\n")
    (item,) = await editor.request()
    records = item.command.arguments[0]["lines"]
    flagged = [record for record in records if record["flagged"]]
    assert flagged

    await editor.accept(item)
    squiggles = await editor.squiggles()
    assert [line + 1 for line, _ in squiggles] == [record["line"] for record in flagged]
    assert [diagnostic.data for diagnostic in editor.diagnostics] == flagged
    assert {(one.source, one.code) for one in editor.diagnostics} == {("caveat", "risky-line")}
    line, text = squiggles[0]
    assert flagged[0]["text"][slice(*flagged[0]["span"])] == text
    where = " in this line." if text == flagged[0]["text"].strip() else f": check `{text}`."
    assert f"a bug ({flagged[0]['defect_risk']:.0%}){where}" in editor.diagnostics[0].message
    assert (await editor.hover(line, 6)).contents.value.startswith("Chance of a bug")

    editor.replace(0, 0, "import re\n")
    moved = [(line + 1, text) for line, text in squiggles]
    assert await editor.squiggles() == moved

    inside = editor.offset(types.Position(line + 1, 5))
    editor.replace(inside, inside, "zz")
    assert await editor.squiggles() == moved[1:]
    assert await editor.hover(line + 1, 6) is None

    editor.replace(inside, inside + 2, "")
    assert await editor.squiggles() == moved
