import json
import os
import tempfile
from functools import cache

import pytest

from caveat.cli.main import main
from support import SMALL_MODEL


def pytest_configure(config):
    """One cache of packed models for all workers, and not the user's own."""
    if "PYTEST_XDIST_WORKER" not in os.environ:
        folder = tempfile.TemporaryDirectory(prefix="caveat-cache-")
        config.add_cleanup(folder.cleanup)
        os.environ["CAVEAT_CACHE"] = folder.name
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = (
        "1"  # The workers have the other cores.
    )


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("CAVEAT_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(autouse=True)
def one_thread(monkeypatch):
    """Unless a test names a number. The other workers have the other cores."""
    monkeypatch.setattr("caveat.core.llm.load.pick_threads", lambda threads: threads or 1)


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

    return load_model(SMALL_MODEL, "cpu", 1)


@pytest.fixture(scope="session")
def plain_detector(tmp_path_factory):
    """A completion detector. The scripted server also chooses the defect detector that lies beside it."""
    from support.detectors import save_detector
    from support.scripted import probability_detector

    folder = tmp_path_factory.mktemp("detectors") / "plain"
    save_detector(probability_detector(), folder)
    others, own = (probability_detector(role="defect", author=author) for author in ("others", "model"))
    save_detector(others, folder.with_name("plain-defect"), own)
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
