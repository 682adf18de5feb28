import json
from functools import cache

import pytest

from caveat.cli.main import main
from support import SMALL_MODEL


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("CAVEAT_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def one_thread(monkeypatch):
    """For a tiny model, a second thread only costs time."""
    monkeypatch.setattr("caveat.core.llm.load.pick_threads", lambda threads: 1)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The folder of a tiny random model of a family."""
    from support.tiny import save_tiny_model

    return cache(
        lambda family="smollm", seed=0: save_tiny_model(tmp_path_factory.mktemp(family), family, seed)
    )


@pytest.fixture(scope="session")
def small_model():
    from caveat.core.llm.load import load_model

    return load_model(SMALL_MODEL, "cpu")


@pytest.fixture(scope="session")
def plain_detector(tmp_path_factory):
    from support.scripted import probability_detector

    folder = tmp_path_factory.mktemp("detectors") / "plain"
    probability_detector().save(folder)
    return folder


@pytest.fixture
def hub(tiny, tmp_path):
    from support.hub import serving

    with serving(tiny(), tmp_path / "cache") as hub:
        yield hub


class Run:
    def __init__(self, capsys):
        self._capsys = capsys

    def __call__(self, *arguments):
        self._capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        self.out, self.err = self._capsys.readouterr()
        return status

    def json(self, *arguments):
        assert self(*arguments, "--json") == 0, self.err
        return json.loads(self.out)

    def refusal(self, *arguments):
        assert self(*arguments, "--json") == 2
        assert self.out == ""
        assert len(self.err.splitlines()) == 1
        return self.err


@pytest.fixture
def caveat(capsys):
    """The command line, in this process."""
    return Run(capsys)
