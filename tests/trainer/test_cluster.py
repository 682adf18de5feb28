"""A local Ray cluster, in a network namespace of its own."""

import shutil
import socket
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file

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


def test_a_cluster_that_loses_a_worker_gives_the_result_of_one_process(tmp_path):
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"], check=False).returncode:
        pytest.skip("needs a network namespace")
    model = save_tiny_model(
        tmp_path / "model", hidden_size=64, num_attention_heads=2, max_position_embeddings=400
    )
    source = write_jsonl(tmp_path / "tasks.jsonl", tasks()[:9])
    command = [*ISOLATED, sys.executable, "-m", "support.cluster_run", source, model, tmp_path / "cluster"]
    done = subprocess.run(command, env=environment(), stdout=subprocess.PIPE, text=True, check=True)
    assert done.stdout.split()[-1] == "1"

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
