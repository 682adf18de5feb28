"""Build and extract on a Ray cluster and kill a worker at its work. Prints how many it killed."""

import fcntl
import socket
import struct
import sys
import threading
import time
from pathlib import Path
from unittest.mock import patch

import psutil

from caveat.core.features.inner import INNER
from caveat.core.llm.load import load_model
from caveat.trainer.features.extraction import extract
from caveat.trainer.features.shards import FeatureSpec
from caveat.trainer.runtime.cluster import connected
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.sources.dispatch import Selection, prepared

killed = []


def build(source, model, output, cluster=None):
    runner = Runner(str(model), lambda name: load_model(name, "cpu", 1), cluster=cluster)
    small_batches = patch("caveat.trainer.sources.tables.build._TASKS_A_WORKER", 3)
    with small_batches, prepared(Path(source), Selection(), runner, Path(output)) as dataset:
        extract(dataset, FeatureSpec(runner.model.probed_layers, tuple(INNER), True), runner)


def kill_a_worker():
    while not killed:
        time.sleep(0.02)
        for child in psutil.Process().children(recursive=True):
            try:
                if "_on_a_worker" in "".join(child.cmdline()) and not killed:
                    child.kill()
                    killed.append(child)
            except psutil.Error:
                pass


if __name__ == "__main__":
    # A new network namespace has only its loopback interface, and that is down.
    set_flags, up = 0x8914, 1
    fcntl.ioctl(socket.socket(), set_flags, struct.pack("16sH14x", b"lo", up))
    threading.Thread(target=kill_a_worker, daemon=True).start()
    with connected("local", "cpu", 1) as cluster:
        build(*sys.argv[1:], cluster)
    print(len(killed))
