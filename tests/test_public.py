"""What every later release must keep. Add to these lists; never take from them."""

import inspect
import json
import re
from dataclasses import fields

import pytest

from caveat import core
from caveat.lsp_server.handlers.execute_command import NAMES
from caveat.lsp_server.settings import Settings, public_name

MODEL = "--model --detector --device --threads --infill --json"
SOURCE = (
    f"{MODEL} --limit --exclude --written-by --dataset --judge --run-tests --ray --python --role --history"
)
BELIEF = "--samples --temperature --confident --uncertain"
REVIEW = f"{MODEL} --context --exclude --sensitivity --python --no-evidence --checker --trust --no-cache"
FLAGS = {
    "complete": f"{MODEL} --max-lines --gate --sensitivity --python --no-evidence --context --exclude"
    " --checker --trust",
    "check": f"{REVIEW} --diff --format --staged --base --pre-commit --top",
    "hook": REVIEW,
    "mcp": REVIEW,
    "serve": f"{MODEL} --stdio",
    "label": "--raw --json",
    "dataset": f"{SOURCE} --output",
    "train": f"{SOURCE} {BELIEF} --budget --estimator --features --search",
    "evaluate": f"{SOURCE} {BELIEF} --output --estimator --features --prompt --belief",
    "detectors": "--model --project --json",
    "stats": "--delete --json",
    "doctor": f"{MODEL} --checker --trust",
}
LOADING = "sensitivity evidence python model detector device threads"
PARAMETERS = {
    "complete": f"code line column language path max_lines gate {LOADING} infill context exclude",
    "check": f"code lines language path {LOADING} context exclude",
    "label": "generated references language raw",
    "Completed": "model detector text lines",
    "LineRecord": "line text risk flagged probability belief verdict evidence defect_risk span",
    "Evidence": "kind message",
    "Label": "line text hallucinated",
}
CODE = "import os\n\nroot = os.path.joinpath('é')\n"


@pytest.mark.parametrize("command", FLAGS)
def test_flags(command, caveat, capsys):
    with pytest.raises(SystemExit):
        caveat(command, "--help")
    assert set(re.findall(r"--[a-z-]+", capsys.readouterr().out)) == {*FLAGS[command].split(), "--help"}


def test_python_names():
    assert set(core.__all__) == {*PARAMETERS, "CaveatError"}
    assert {
        name: " ".join(inspect.signature(getattr(core, name)).parameters) for name in PARAMETERS
    } == PARAMETERS


def test_settings_and_server_commands():
    assert " ".join(map(public_name, fields(Settings))) == (
        "model detector device threads enabled autoTrigger delay disabledLanguages sensitivity gate partial "
        "context maxLines exclude unloadAfter evidence pythonPath infill checkers"
    )
    assert {name.removeprefix("caveat.") for name in NAMES} == {
        "accept",
        "dismiss",
        "clear",
        "check",
        "changes",
        "retrain",
        "tryModel",
    }


def test_json_keys_and_that_python_gives_the_same(caveat, tiny, tmp_path):
    (path := tmp_path / "a.py").write_text(CODE, encoding="utf-8")
    saved, model = "\ufeff" + CODE.replace("\n", "\r\n"), str(tiny())

    printed = caveat.json("complete", f"{path}:3:8", "--max-lines", 1, "--model", model)
    completed = core.complete(saved, 3, 8, path=path, max_lines=1, model=model)
    assert printed == vars(completed) | {"lines": [line.to_json() for line in completed.lines]}

    assert caveat("check", path, "--model", model, "--json") == 1
    printed, records = json.loads(caveat.out), core.check(saved, path=path, model=model)
    assert list(printed) == ["model", "detector", "files", "unchecked"]
    assert printed["files"] == [{"path": str(path), "lines": [line.to_json() for line in records]}]
    assert list(records[1].to_json()) == PARAMETERS["LineRecord"].split()
    assert records[1].evidence == (core.Evidence("unknown-attribute", "os.path has no attribute 'joinpath'"),)
    assert [(line.line, line.evidence) for line in core.check(saved, [3], evidence=False, model=model)] == [
        (3, ())
    ]

    assert caveat.json("label", path, path) == {"lines": [vars(one) for one in core.label(saved, CODE)]}
    assert [one.hallucinated for one in core.label("a = 1\nb = 2", ["a = 1\nb = 3"])] == [False, True]
    assert (
        " ".join(caveat.json("detectors")[0])
        == "name role model number_format estimator active usable shipped path metrics error projects"
    )


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: core.complete(b"x"), "must be a string"),
        (lambda: core.complete("x", 3), "line 3 is past the end"),
        (lambda: core.complete("x", max_lines=0), "from 1 to 200"),
        (lambda: core.check("x\0"), "binary"),
        (lambda: core.check("x", sensitivity="gate"), "none of quiet"),
        (lambda: core.label("x", []), "at least one reference"),
    ],
)
def test_bad_arguments_are_refused_before_a_model_loads(call, cause):
    with pytest.raises(core.CaveatError, match=cause):
        call()
