"""Status 1 means a finding or a mark. A failure is one line and status 2, and in an agent's hook status 0."""

import io
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from ruamel.yaml import YAML

from caveat.core.llm.backends.cpu.backend import CpuBackend
from support.repositories import git, repository

ACTION = Path(__file__).parents[2] / "action.yml"


class Panic(BaseException):
    """As libraries written in Rust raise it."""


def raising(error):
    def fail(*arguments, **named):
        raise error

    return fail


@pytest.fixture
def file(tmp_path):
    (tmp_path / "a.py").write_text("total = price\n")
    return tmp_path / "a.py"


@pytest.mark.parametrize("command", ["check", "complete"])
@pytest.mark.parametrize(
    ("error", "said"),
    [
        (torch.OutOfMemoryError("CUDA out of memory.\nTried"), "OutOfMemoryError: CUDA out of memory. ("),
        (PermissionError(13, "\x1b[2J"), "PermissionError: [Errno 13]  [2J ("),
        (BrokenPipeError(), "BrokenPipeError ("),  # to a child process, while the output is still read
        (SystemExit(1), "SystemExit: 1 ("),
        (Panic(), "Panic ("),
    ],
)
def test_an_exception_in_a_pass(caveat, tiny, file, monkeypatch, command, error, said):
    flags = "--model", tiny(), "--no-evidence"
    monkeypatch.setattr(CpuBackend, "_forward", raising(error))
    assert caveat.refusal(command, file, *flags).startswith(f"caveat: unexpected {said}")


def test_a_developer_can_see_the_traceback(caveat, monkeypatch):
    monkeypatch.setattr("caveat.cli.stats.run", raising(KeyError("gone")))
    assert "CAVEAT_TRACEBACK=1" in caveat.refusal("stats")
    monkeypatch.setenv("CAVEAT_TRACEBACK", "1")
    assert caveat("stats") == 2
    assert "Traceback (most recent call last)" in caveat.err and "in fail" in caveat.err


def test_an_agents_hook_keeps_status_0(caveat, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO())
    monkeypatch.setattr("caveat.cli.hook.run", raising(Panic()))
    assert (caveat("hook", "claude"), caveat("hook", "install", "claude")) == (0, 2)


@pytest.mark.parametrize(
    ("library", "words", "status"),
    [
        ("rich", "check .", 2),
        ("tree_sitter", "check .", 2),
        ("platformdirs", "hook claude", 0),
        ("platformdirs", "hook install", 2),
    ],
)
def test_a_library_that_cannot_be_imported(library, words, status):
    script = f"import runpy, sys; sys.modules[{library!r}] = None; runpy.run_module('caveat.cli')"
    done = subprocess.run(
        [sys.executable, "-c", script, *words.split()], input="", capture_output=True, text=True, check=False
    )
    assert (done.returncode, len(done.stderr.splitlines())) == (status, 1)
    assert library in done.stderr


def test_a_supervised_command_whose_server_has_gone_has_failed():
    script = "import time; from caveat.cli.supervised import supervised\nwith supervised(): time.sleep(60)"
    assert subprocess.run([sys.executable, "-c", script], input=b"", check=False).returncode == 2


FLAGGED = "echo '::warning title=Caveat,file=a.py,line=1::Probably a bug'; exit 1"


@pytest.mark.parametrize(
    ("base", "program", "statuses"),
    [
        ("HEAD", "echo '0 of 1 lines are flagged'", (0, 0)),
        ("HEAD", FLAGGED, (0, 1)),
        ("HEAD", "exit 2", (2, 2)),
        ("HEAD", "echo Traceback >&2; exit 1", (2, 2)),
        ("HEAD", "kill -9 $$", (2, 2)),
        ("unrelated", "exit 0", (2, 2)),
        ("missing", "exit 0", (2, 2)),
    ],
)
def test_the_actions_status_without_and_with_fail(tmp_path, base, program, statuses):
    git = "git -c user.name=Test -c user.email=test@example.org -c commit.gpgsign=false"
    history = f"git init -b unrelated && {git} commit --allow-empty -m One && git switch --orphan change"
    subprocess.run(f"{history} && {git} commit --allow-empty -m Two", shell=True, cwd=tmp_path, check=True)
    (path := tmp_path / "caveat/bin/caveat").parent.mkdir(parents=True)
    path.write_text(f"#!/bin/sh\n{program}\n")
    path.chmod(0o700)
    script = YAML(typ="safe").load(ACTION)["runs"]["steps"][-1]["run"]
    for fail, status in zip(("false", "true"), statuses, strict=True):
        environment = os.environ | {"RUNNER_TEMP": str(tmp_path), "BASE": base, "FAIL": fail}
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script]  # as GitHub runs a step
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False
        )
        assert done.returncode == status
        assert ("::error" in done.stdout, "::warning" in done.stdout) == (status == 2, program == FLAGGED)


def test_the_action_checks_a_pull_requests_own_commits_and_a_new_branch(tmp_path):
    def commit(name):
        (root / name).touch()
        git(root, "add", "."), git(root, "commit", "-m", name)
        return git(root, "rev-parse", "HEAD").decode().strip()

    def arguments(base):
        script = YAML(typ="safe").load(ACTION)["runs"]["steps"][-1]["run"]
        environment = os.environ | {
            "RUNNER_TEMP": str(tmp_path),
            "BASE": base,
            "FAIL": "false",
            "DEFAULT_BRANCH": "main",
        }
        said = subprocess.check_output(
            ["bash", "-eo", "pipefail", "-c", script], cwd=root, env=environment, text=True
        )
        return said.partition(" --format")[0].split()[1:]

    (path := tmp_path / "caveat/bin/caveat").parent.mkdir(parents=True)
    path.write_text('#!/bin/sh\necho "$@"\n')
    path.chmod(0o700)
    root = repository(tmp_path / "project")
    first = commit("first")
    assert arguments("0" * 40) == ["."]
    fork, _, head = commit("fork"), commit("one"), commit("two")
    git(root, "update-ref", "refs/remotes/origin/main", fork)
    assert arguments("0" * 40) == ["--base", fork]
    git(root, "checkout", "--detach", fork)
    git(root, "merge", "-m", f"Merge {head} into {commit('moved-on')}", head)
    assert arguments(first) == ["--base", fork, "--head", head]
