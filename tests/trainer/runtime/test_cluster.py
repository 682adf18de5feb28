"""Work on a cluster. The real one is local, in a network namespace of its own."""

import pickle
import shutil
import socket
import subprocess
import sys
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file

from caveat.core.errors import CaveatError
from caveat.core.requests import ModelOptions
from caveat.trainer.runtime import cluster
from support.cluster_run import build
from support.editor import environment
from support.exercises import tasks, write_jsonl
from support.tiny import save_tiny_model

ISOLATED = ["unshare", "--map-root-user", "--net"]


def test_a_wrong_address_is_refused_at_once(caveat, tmp_path):
    command = "dataset", write_jsonl(tmp_path / "tasks.jsonl", tasks()), "-o", tmp_path / "data", "--ray"
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert "cannot reach a Ray cluster" in caveat.refusal(*command, f"127.0.0.1:{deaf.getsockname()[1]}")
    assert "give host:port, auto or local" in caveat.refusal(*command, "cluster")


def assert_same_as_one_process(source, model, tmp_path):
    build(source, model, tmp_path / "alone")
    files = sorted(
        path.relative_to(tmp_path / "alone") for path in (tmp_path / "alone").rglob("[!.]*") if path.is_file()
    )
    assert len(files) > 25
    for name in files:
        ours, theirs = tmp_path / "cluster" / name, tmp_path / "alone" / name
        if name.parent.name == "features":
            torch.testing.assert_close(load_file(ours), load_file(theirs), rtol=0, atol=0)
        else:
            assert ours.read_bytes() == theirs.read_bytes()


class Pickling:
    """Stands in for Ray: it hands a worker a pickled copy of each job."""

    def run(self, model, work, jobs, together):
        yield from cluster._on_a_worker(
            *pickle.loads(
                pickle.dumps((model.identity, ModelOptions(device="cpu", threads=1), work, list(jobs)))
            )
        )


@pytest.fixture
def model(tmp_path):
    return save_tiny_model(
        tmp_path / "model", hidden_size=64, num_attention_heads=2, max_position_embeddings=400
    )


@pytest.fixture
def source(tmp_path):
    return write_jsonl(tmp_path / "tasks.jsonl", tasks()[:9])


def test_a_worker_gives_the_result_of_one_process(source, model, tmp_path, monkeypatch):
    monkeypatch.setattr("caveat.trainer.sources.tasks.solver._MOST_TOKENS", 30)
    build(source, model, tmp_path / "cluster", Pickling())
    assert_same_as_one_process(source, model, tmp_path)


def test_a_worker_with_other_weights_is_refused(tiny_model):
    with pytest.raises(CaveatError, match="has other weights"):
        cluster._on_a_worker(replace(tiny_model().identity, fingerprint="0" * 16), ModelOptions(), None, [])


@pytest.mark.long
def test_a_cluster_that_loses_a_worker_gives_the_result_of_one_process(source, model, tmp_path):
    pytest.importorskip("ray")
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"], check=False).returncode:
        pytest.skip("needs a network namespace")
    command = [*ISOLATED, sys.executable, "-m", "support.cluster_run", source, model, tmp_path / "cluster"]
    done = subprocess.run(command, env=environment(), stdout=subprocess.PIPE, text=True, check=True)
    assert done.stdout.split()[-1] == "1"

    assert_same_as_one_process(source, model, tmp_path)
