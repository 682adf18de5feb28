"""Do the model's work on a Ray cluster. Workers get jobs and return bytes, so they need no shared disk."""

import logging
import os
import socket
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING, Any
from unittest.mock import patch
from urllib.parse import urlsplit

from caveat.core.errors import CaveatError, first_line
from caveat.core.llm.identity import ModelIdentity
from caveat.core.requests import AUTO, ModelOptions
from caveat.trainer.runtime.extras import require

if TYPE_CHECKING:
    from caveat.core.llm.model import Model

# From named jobs to the content of each one's file, in any order. On a cluster it must be importable.
Work = Callable[["Model", Iterable[tuple[str, Any]]], Iterator[tuple[str, bytes]]]

_SECONDS_TO_CONNECT = 10
_RETRIES = 5  # of a batch of jobs whose worker died
# A cluster that Caveat starts uses the loopback address. Ray's head asks cloud providers' metadata services
# where it runs, even with its statistics off; a proxy that is no address ends that before any connection.
_ON_THIS_MACHINE = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "http_proxy": "none://none", "no_proxy": ""}


@lru_cache(maxsize=1)
def _model(identity: ModelIdentity, options: ModelOptions) -> "Model":
    from caveat.core.llm.load import load_model

    model = load_model(identity.name, options.device, options.threads, infill=options.infill)
    if model.identity.fingerprint != identity.fingerprint:
        raise CaveatError(f"a worker of the cluster has other weights under the name {identity.name}")
    return model


def _on_a_worker(
    identity: ModelIdentity, options: ModelOptions, work: Work, jobs: list[tuple[str, Any]]
) -> list[tuple[str, bytes]]:
    return list(work(_model(identity, options), jobs))


@dataclass(frozen=True)
class Cluster:
    device: str
    threads: int  # of each worker

    def run(
        self, model: "Model", work: Work, jobs: Iterable[tuple[str, Any]], together: int
    ) -> Iterator[tuple[str, bytes]]:
        import ray

        on_a_gpu = self.device.startswith("cuda") or (
            self.device == "auto" and "GPU" in ray.cluster_resources()
        )
        needs = {"CPU": self.threads, "GPU": 1 if on_a_gpu else 0}
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        workers = sum(
            min(node.get(kind, 0) // count for kind, count in needs.items() if count) for node in nodes
        )
        if not workers:
            gpu = " and a GPU" if on_a_gpu else ""
            raise CaveatError(f"no node of the cluster has {self.threads} CPUs{gpu}")
        # Without max_calls, Ray ends a worker that has used a GPU, and each batch would load the model.
        task = ray.remote(num_cpus=self.threads, num_gpus=needs["GPU"], max_retries=_RETRIES, max_calls=0)(
            _on_a_worker
        )
        waiting, under_way, device = iter(jobs), list[Any](), "cuda" if on_a_gpu else "cpu"
        options = ModelOptions(
            model.identity.name, device, self.threads, model.tokenizer.infill_order or AUTO
        )
        try:
            while True:
                while len(under_way) <= workers and (batch := list(islice(waiting, together))):
                    under_way.append(task.remote(model.identity, options, work, batch))
                if not under_way:
                    return
                (done,), under_way = ray.wait(under_way)
                yield from ray.get(done)
        except ray.exceptions.RayError as error:
            raise CaveatError(f"the cluster failed: {first_line(getattr(error, 'cause', error))}") from error
        finally:
            for batch_under_way in under_way:
                ray.cancel(batch_under_way)


def _knock(address: str) -> None:
    """Ray itself would try a wrong address for many minutes."""
    place = urlsplit(address if "://" in address else f"//{address}")
    if not place.hostname or not place.port:
        raise ValueError("give host:port, auto or local")
    socket.create_connection((place.hostname, place.port), _SECONDS_TO_CONNECT).close()


@contextmanager
def connected(address: str, device: str, threads: int) -> Iterator[Cluster]:
    """`address` is Ray's own: host:port, ray://host:port, auto, or local for a cluster of this machine."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        if address not in ("auto", "local"):
            _knock(address)
        require("--ray", "ray", "ray")
        with patch.dict(os.environ, _ON_THIS_MACHINE if address == "local" else {}):
            import ray

            ray.init(address, include_dashboard=False, logging_level=logging.ERROR, log_to_driver=False)
    except CaveatError:
        raise
    except Exception as error:  # Ray raises a different one for each way of not being reachable.
        raise CaveatError(f"cannot reach a Ray cluster at {address}: {first_line(error)}") from error
    try:
        yield Cluster(device, threads or 1)
    finally:
        ray.shutdown()
