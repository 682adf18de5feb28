"""A check gives the same with its cache as without. The model is tiny, and the detectors are shipped ones."""

import io
import json
import random
import shutil
import statistics
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from caveat.core.detectors.choice import load_detector
from caveat.core.detectors.store import SHIPPED
from caveat.core.llm.backends.cpu.backend import CpuBackend
from caveat.core.llm.backends.cpu.pack_cache import packed_path
from caveat.core.records import Thresholds
from support.damage import overwrite
from support.detectors import save_detector
from support.tiny import pack_here

NAMES = ("price", "count", "total", "items", "order", "limit", "self.width", "parser")
FORMS = ("{} = {} + {}", "{} = max({}, {})", "{}.append({}[{}])", "assert {} < {}, {}")


def statement(rng):
    return "    " + rng.choice(FORMS).format(*rng.choices(NAMES, k=3))


def source(rng, functions):
    """The comments make each function a chunk, which costs the model little."""
    lines = []
    for number in range(functions):
        lines += [f"def step_{number}(price, count):", *(statement(rng) for _ in range(3)), *["#"] * 4]
    return "\n".join(lines) + "\n"


def git(*words):
    identity = "-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"
    subprocess.run(["git", *identity, *words], check=True, capture_output=True)


class Project:
    """A repository, in which `app.py` is checked."""

    def __init__(self, root, caveat, model):
        self.root, self.caveat, self.model = root, caveat, model
        self.tokens = 0  # that went through the model's layers in the last command

    def run(self, *words):
        self.tokens = 0
        status = self.caveat(*words, "--model", self.model, "--no-evidence")
        assert status in (0, 1) and not self.caveat.err, self.caveat.err
        return status, self.caveat.out

    def check(self, *flags):
        return self.run("check", "app.py", "--json", *flags)

    def entries(self):
        return sorted(path for path in (self.root.parent / "cache/checks").glob("*/*"))


@pytest.fixture
def project(tmp_path, caveat, tiny, monkeypatch):
    model, forward = tiny(), CpuBackend._forward
    (models := tmp_path / "cache/models").mkdir(parents=True)
    shutil.copy(packed_path(model), models)
    monkeypatch.setenv("CAVEAT_CACHE", str(tmp_path / "cache"))
    (root := tmp_path / "project").mkdir()
    monkeypatch.chdir(root)
    (root / "app.py").write_text(source(random.Random(0), 3))
    (root / "lib.py").write_text(source(random.Random(1), 3))
    git("init")
    git("add", ".")
    git("commit", "-m", "Begin")
    project = Project(root, caveat, model)

    def counted(backend, batch, *arguments, **named):
        project.tokens += sum(len(tokens.ids) for tokens in batch)
        return forward(backend, batch, *arguments, **named)

    monkeypatch.setattr(CpuBackend, "_forward", counted)
    return project


STORED_REVIEW = Path(__file__).parents[1] / "stored" / "home-2" / "detectors" / "review-4"


def defect_detector(folder, threshold):
    """The shipped one, which reads the project's n-grams, with other thresholds."""
    detector = load_detector(SHIPPED / "generic-defect")
    thresholds = Thresholds(min(2 * threshold, 1), threshold, threshold / 2)
    companion = load_detector(SHIPPED / "generic-defect", "model")
    return save_detector(
        replace(detector, card=replace(detector.card, thresholds=thresholds)), folder, companion
    )


def edit(path, rng):
    lines = path.read_text().split("\n")
    row = rng.randrange(len(lines) - 1)
    lines[row : row + rng.randrange(2)] = [statement(rng) for _ in range(rng.randrange(1, 3))]
    path.write_text("\n".join(lines))


def records(output):
    return [line for file in json.loads(output)["files"] for line in file["lines"]]


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(1, 20))])
def test_after_any_edit_a_cached_check_equals_a_fresh_one(project, tmp_path, monkeypatch, seed):
    rng, root = random.Random(seed), project.root
    lines = records(project.check("--no-cache")[1])
    defect_risk = statistics.median(line["defect_risk"] for line in lines)
    detectors = [defect_detector(tmp_path / "defect", defect_risk), STORED_REVIEW]
    project.caveat.json("detectors", "use", detectors[0], "--model", project.model)  # for the flags
    flags = {"--detector": detectors[0], "--sensitivity": "balanced"}

    def add_a_file():
        (root / f"new_{rng.randrange(1000)}.py").write_text(source(rng, 2))

    def choose(flag, *values):
        flags[flag] = rng.choice([value for value in values if value != flags[flag]])

    def check(*more):
        return project.check(*(word for pair in flags.items() for word in pair), *more)

    def hook(*more):
        event = {"hook_event_name": "Stop", "session_id": f"{rng.random()}"}
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(json.dumps(event).encode())))
        return project.run("hook", "--detector", flags["--detector"], "--sensitivity", "strict", *more)

    changes = [
        lambda: edit(root / "app.py", rng),
        lambda: edit(root / "app.py", rng),
        lambda: edit(root / "lib.py", rng),
        add_a_file,
        lambda: (root / "caveat.toml").write_text(rng.choice(['exclude = ["lib.py"]', 'context = "file"'])),
        lambda: choose("--sensitivity", "quiet", "balanced", "strict"),
        lambda: choose("--detector", *detectors),
    ]
    cached_tokens = fresh_tokens = 0
    flagged = set()
    check()
    for change in rng.sample(changes, len(changes)):
        change()
        for command in (check, rng.choice([lambda *more: check("--diff", *more), hook])):
            cached = command()
            cached_tokens += project.tokens
            assert cached == command("--no-cache")
            fresh_tokens += project.tokens
            flagged |= {line["flagged"] for line in records(cached[1])} if command is check else set()
    assert flagged == {True, False}
    assert cached_tokens < 0.7 * fresh_tokens


def test_another_file_changes_the_risks_and_the_model_reads_nothing_again(project):
    first, whole = project.check(), project.tokens
    assert (project.check(), project.tokens) == (first, 0)
    shutil.copy(project.root / "app.py", project.root / "copy.py")
    cached = project.check()
    assert project.tokens == 0
    assert cached == project.check("--no-cache") and project.tokens == whole > 0
    assert [line["defect_risk"] for line in records(cached[1])] != [
        line["defect_risk"] for line in records(first[1])
    ]


def test_an_edit_spares_the_chunks_that_do_not_read_it(project):
    text = "".join(source(random.Random(n), 1) + f"# {'far ' * 400}\n" for n in range(4))
    (path := project.root / "app.py").write_text(text)
    project.check()
    path.write_text(text.replace("def step_0", "def first_step", 1))
    cached, tokens = project.check(), project.tokens
    assert cached == project.check("--no-cache")
    assert 0 < tokens < project.tokens / 2


def test_other_code_or_another_configuration_of_the_model_reads_again(project, tmp_path, monkeypatch):
    pack_here(folder := shutil.copytree(project.model, tmp_path / "model"))
    project.model = folder
    first, whole = project.check(), project.tokens
    monkeypatch.setattr("caveat.core.features.disk_cache.CODE_VERSION", "another")
    assert (project.check(), project.tokens) == (first, whole)
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"rms_norm_eps": 0.1}))
    pack_here(folder)
    assert first != project.check() == project.check("--no-cache")


def test_a_damaged_entry_is_made_again(project):
    first, whole = project.check(), project.tokens
    entries = {path: path.read_bytes() for path in project.entries()}
    for path in entries:
        overwrite(path, size=1)
    assert (project.check(), project.tokens) == (first, whole)
    assert {path: path.read_bytes() for path in project.entries()} == entries


def test_the_old_format_goes_and_the_entries_are_private(project, tmp_path):
    (old := tmp_path / "cache/checked").mkdir()
    (old / "00ab.json").write_text('{"key": {"focus": {"alternatives": ["secret_name"]}}}')
    project.check()
    assert not old.exists()
    assert {path.stat().st_mode & 0o77 for entry in project.entries() for path in (entry, entry.parent)} == {
        0
    }
