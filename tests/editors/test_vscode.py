"""The extension in a real VS Code. Each test prepares files, and plays a scenario of vscode.mjs."""

import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from support import SMALL_MODEL
from support.editor import environment, scripted_command
from support.exercises import collu_rows, write_csv
from support.next_edits import RENAMING
from support.repositories import write


@pytest.fixture
def play(tools, tmp_path, project):
    def play(scenario, settings, **setup):
        setup |= {"scratch": tmp_path / "code", "project": project, "settings": settings}
        command = ["node", Path(__file__).with_name("vscode.mjs"), scenario, json.dumps(setup, default=str)]
        assert subprocess.run(command, env=environment(), check=False).returncode == 0

    return play


def test_type_accept_squiggle_hover_edit_check_kill_and_close(play):
    play("daily_use", {"caveat.model": SMALL_MODEL, "caveat.sensitivity": "strict", "caveat.maxLines": 5})


@pytest.mark.long
def test_tab_goes_to_the_next_edit_and_applies_it_undo_takes_it_back_and_escape_drops_it(play, project):
    write(project, RENAMING)
    play("next_edits", {"caveat.context": "project"})


@pytest.mark.long
def test_completing_goes_on_while_it_retrains_and_the_new_detector_can_be_chosen(play):
    play("retraining", {"caveat.model": SMALL_MODEL})


@pytest.mark.long
def test_check_uncommitted_changes_and_a_selection_then_fix_a_name(play):
    play("fixes", {"caveat.model": SMALL_MODEL})


@pytest.mark.long
def test_a_file_in_collu_benchs_layout_retrains_both_roles(play, project):
    write_csv(project / "collu.csv", collu_rows()[:15])
    play("both_roles", {"caveat.model": SMALL_MODEL})


@pytest.fixture
def scripted(plain_detector, tmp_path):
    """Gives a program that serves a scripted model, and the path of its log."""

    def scripted(script):
        log, program = tmp_path / "events.jsonl", tmp_path / "scripted"
        serve = shlex.join(scripted_command(script=script, seconds=0.05, log=log, detector=plain_detector))
        program.write_text(f'#!/bin/sh\n[ "$1" = serve ] && exec {serve} serve\necho caveat 0\n')
        program.chmod(0o755)
        return program, log

    return scripted


@pytest.mark.long
def test_a_suggestion_comes_in_parts_and_the_large_model_is_offered(play, project, scripted):
    (project / "a.py").write_text("x =\n")
    play("parts", {"caveat.serverPath": scripted("total + price(¿count)\n")[0]})


@pytest.mark.long
def test_a_model_is_tried_from_the_picker_and_switched_to(play, tiny):
    play("trial", {"caveat.model": tiny()})


@pytest.mark.long
def test_partial_accepts_fast_typing_the_menu_untitled_files_and_cells(play, project, scripted):
    program, log = scripted("total = ¿price * count\n    return ¿total\n")
    (project / "a.py").write_bytes(b"def f():\r\n   \r\n")
    cell = {"cell_type": "code", "source": ["n ="], "metadata": {}, "outputs": [], "execution_count": None}
    notebook = {
        "cells": [cell],
        "metadata": {"language_info": {"name": "python"}},
        "nbformat": 4,
        "nbformat_minor": 2,
    }
    (project / "cells.ipynb").write_text(json.dumps(notebook))
    play("cases", {"caveat.serverPath": program, "caveat.gate": False, "caveat.evidence": False}, log=log)


@pytest.mark.long
def test_the_first_run_installs_the_server_in_an_untrusted_workspace(play, project):
    (project / ".vscode").mkdir()
    planted = {"caveat.model": "/planted/model", "caveat.serverPath": "/planted/program"}
    (project / ".vscode" / "settings.json").write_text(json.dumps(planted))
    without = [folder for folder in os.get_exec_path() if not shutil.which("caveat", path=folder)]
    play("first_run", {"caveat.model": SMALL_MODEL}, trust=True, path=os.pathsep.join(without))


@pytest.mark.long
def test_screenshots(play):
    play("screenshots", {"caveat.context": "file"})
