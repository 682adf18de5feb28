import pytest

from support.editor import Editor, scripted_command


@pytest.fixture
async def editor():
    editor = Editor()
    yield editor
    await editor.close()


@pytest.fixture
def scripted(editor, plain_detector, tmp_path):
    """Starts the server with a model that writes `script`, and returns the editor."""

    async def start(script, behaviour=None, **launch):
        editor.events_path = tmp_path / "events.jsonl"
        given = {"script": script, "log": editor.events_path, "detector": plain_detector} | (behaviour or {})
        await editor.launch(scripted_command(**given), **launch)
        return editor

    return start
