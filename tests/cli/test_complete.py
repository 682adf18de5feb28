import json
import shutil
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

import pytest

from caveat import core
from caveat.core.engine import Engine
from caveat.core.model_pool import ModelPool
from caveat.core.prompt.layouts import ANCHORED, PROJECT
from support import SMALL_MODEL
from support.editor import environment
from support.hub import NAME
from support.scripted import ScriptedModel, plain_detectors

EXAMPLE = Path(__file__).parents[2] / "examples" / "inventory.py"


@pytest.fixture
def file(tmp_path):
    (tmp_path / "a.py").write_text("def f(é):\n    \n")
    return tmp_path / "a.py"


@pytest.fixture
def scripted(monkeypatch):
    model = ScriptedModel("a = 1\n    return ¿a  # \x1b[2J\n")
    monkeypatch.setattr("caveat.core.model_pool.load", lambda *_: model)
    monkeypatch.setattr(ModelPool, "_choose", lambda *_: plain_detectors())
    return model


def command(*arguments, **env):
    line = [sys.executable, "-m", "caveat.cli", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, env=environment(**env), check=False)


@pytest.mark.usefixtures("scripted")
def test_json_and_the_gate(caveat, file):
    result = caveat.json("complete", f"{file}:2")
    assert list(result) == ["model", "large_model", "detector", "text", "unfinished", "lines"]
    assert [(line["line"], line["flagged"]) for line in result["lines"]] == [(2, False), (3, True)]
    assert caveat.json("complete", f"{file}:2:5", "--gate")["text"] == "a = 1"
    assert caveat.json("complete", f"{file}:2", "--max-lines", 1)["text"] == "a = 1"


@pytest.mark.usefixtures("scripted")
def test_text_shows_each_risk_and_no_terminal_escape(caveat, file):
    assert caveat("complete", f"{file}:2") == 0
    above, right, wrong, note = caveat.out.splitlines()
    assert above.split() == ["1", "def", "f(é):"]
    assert "%" in right
    assert wrong.endswith("% !     return a  # \\x1b[2J")
    assert note.strip().startswith("^ Probably a bug (76%): check `a`. The model was guessing")


@pytest.mark.usefixtures("scripted")
@pytest.mark.parametrize(
    ("layout", "advice"), [(PROJECT, "`caveat train` can fit one"), (ANCHORED, "do not draw on your project")]
)
def test_advice_on_the_detector_is_given_once(caveat, file, monkeypatch, layout, advice):
    monkeypatch.setattr(ModelPool, "_choose", lambda *_: plain_detectors(layout=layout))
    assert [advice in (caveat.json("complete", file) and caveat.err) for _ in range(2)] == [True, False]


def test_the_command_and_the_python_api_draw_on_the_repository(caveat, scripted, tmp_path, monkeypatch):
    monkeypatch.setattr(ModelPool, "_choose", lambda *_: plain_detectors(layout=PROJECT))
    monkeypatch.setattr("caveat.core.api._engine", cache(lambda: Engine(pytest.fail)))
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    (tmp_path / "other.py").write_text(
        "def export_invoices(ledger, writer):\n    writer.write_rows(ledger)\n"
    )
    (path := tmp_path / "a.py").write_text(code := "def export_credits(ledger, writer):\n    ")

    def shows_the_other_file(_):
        return b"write_rows" in scripted.tokenizer.bytes_of(scripted.last_prompt.ids)

    for flags, options, expected in (
        ((), {}, True),
        (("--context", "file"), {"context": "file"}, False),
        (("--exclude", "other.py"), {"exclude": ["other.py"]}, False),
    ):
        assert shows_the_other_file(caveat.json("complete", path, "--no-evidence", *flags)) == expected
        assert shows_the_other_file(core.complete(code, path=path, evidence=False, **options)) == expected


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.py"], "cannot read missing.py: No such file"),
        (["."], "is a folder"),
        (["{}:4"], "line 4 is past the end: the last line is 3"),
        (["{}:1:11"], "column 11 is past the end of line 1"),
        (["{}:0"], "count from 1"),
        (["{}", "--max-lines", "0"], "from 1 to 200"),
        (["{}", "--device", "abacus"], "unknown device 'abacus'"),
        (["{}", "--detector", "nobody"], "unknown detector 'nobody'"),
        (["{}", "--model", "/no/such/folder"], "unknown model '/no/such/folder'"),
        ([], "required: FILE"),
    ],
)
def test_bad_input_gets_one_line(caveat, file, arguments, cause):
    assert cause in caveat.refusal("complete", *(argument.format(file) for argument in arguments))


@pytest.mark.parametrize("name", [".env", "conf.py"])
def test_a_secret_file_or_a_link_to_one_is_refused(caveat, tmp_path, name):
    (tmp_path / ".env").write_text("TOKEN=zq81demo\n")
    (tmp_path / "conf.py").symlink_to(".env")
    assert "it may hold secrets" in caveat.refusal("complete", tmp_path / name)


def test_a_detector_for_another_model_is_refused_by_name(caveat, file, tiny):
    message = caveat.refusal("complete", file, "--model", tiny(), "--detector", "smollm2-360m")
    assert f"is for the model HuggingFaceTB/SmolLM2-360M-Instruct, not for {tiny()}" in message


def test_pickled_weights_and_remote_code_are_never_loaded(caveat, file, tiny, tmp_path):
    folder = shutil.copytree(tiny(), tmp_path / "model")
    config = json.loads((folder / "config.json").read_text())
    code = {"model_type": "own", "auto_map": {"AutoConfig": "own.C", "AutoModelForCausalLM": "own.M"}}
    (folder / "config.json").write_text(json.dumps(config | code))
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    assert "cannot load" in caveat.refusal("complete", file, "--model", folder)
    assert not (tmp_path / "ran").exists()
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    assert "no whole model.safetensors" in caveat.refusal("complete", file, "--model", folder)


def test_a_download_cut_short_then_whole_then_never_again(hub, file):
    def complete():
        return command("complete", file, "--model", NAME, "--json", **hub.environment)

    hub.fault = "cut"
    cut = complete()
    assert (cut.returncode, cut.stdout, len(cut.stderr.splitlines())) == (2, "", 1)
    assert f"the download of {NAME} was cut short" in cut.stderr
    hub.fault = None
    assert json.loads(complete().stdout)["model"] == NAME
    hub.requests.clear()
    assert json.loads(complete().stdout)["detector"] == "generic-defect"
    assert hub.requests == []


@pytest.mark.long
def test_downloads_that_were_killed_leave_no_partial_file_once_one_succeeds(hub, file):
    line = [sys.executable, "-m", "caveat.cli", "complete", file, "--model", NAME]
    cache = Path(hub.environment["HF_HUB_CACHE"])
    for count in range(1, 4):
        hub.fault, hub.stalled = "stall", False
        with subprocess.Popen(line, env=environment(**hub.environment)) as download:
            while download.poll() is None and not hub.stalled:
                time.sleep(0.02)
            download.kill()
        assert len(list(cache.rglob("*.incomplete"))) in (1, count)  # Older clients resume one file.
    hub.fault = None
    assert command("complete", file, "--model", NAME, **hub.environment).returncode == 0
    assert list(cache.rglob("*.incomplete")) == []


def test_a_gated_model_gets_the_hint_to_log_in(hub, file):
    hub.fault = "gated"
    result = command("complete", file, "--model", NAME, **hub.environment)
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)
    assert "is gated: accept its terms on the hub, and run `hf auth login`" in result.stderr


def test_an_unknown_model_and_no_network(hub, file):
    unknown = command("complete", file, "--model", "no/such", **hub.environment)
    hub.shutdown()
    hub.server_close()
    offline = command("complete", file, "--model", NAME, **hub.environment)
    for result, cause in ((unknown, "unknown model 'no/such'"), (offline, "no connection to the hub")):
        assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)
        assert cause in result.stderr


def test_help_version_and_label_do_not_import_torch(file):
    for arguments in (["--help"], ["--version"], ["label", file, file], ["detectors"]):
        result = command(*arguments, PYTHONPROFILEIMPORTTIME=1)
        assert result.returncode == 0
        assert "caveat.cli.main" in result.stderr
        assert " torch\n" not in result.stderr


@pytest.mark.real
@pytest.mark.usefixtures("small_model")  # which packs it
def test_a_real_completion_and_a_real_check_leave_torch_out():
    script = f"""
import sys
from caveat import core
from caveat.cli.main import main
assert core.complete("def add(a, b):\\n    ", max_lines=1, model={SMALL_MODEL!r}).lines[0].risk > 0
assert main(["check", {str(EXAMPLE.with_name("orders.py"))!r}, "--model", {SMALL_MODEL!r}]) == 1
assert not {{"torch", "transformers", "sklearn", "scipy"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.real
def test_the_example_with_the_real_model_however_it_is_saved(caveat, tmp_path):
    path = Path(shutil.copy(EXAMPLE, tmp_path))
    clean = caveat.json("complete", path, "--model", SMALL_MODEL, "--max-lines", 2)
    compile(EXAMPLE.read_text() + clean["text"], "completed", "exec")
    assert [0 < line["risk"] < 1 for line in clean["lines"]] == [True, True]
    path.write_bytes(EXAMPLE.read_text().replace("\n", "\r\n").encode("utf-16"))
    assert caveat.json("complete", path, "--model", SMALL_MODEL, "--max-lines", 2) == clean
