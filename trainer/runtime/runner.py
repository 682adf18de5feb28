"""Where the model's work is done: in this process, or on a Ray cluster. Each result is kept as it comes."""

import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from caveat.core.errors import CaveatError
from caveat.core.progress import Progress, silent
from caveat.core.storage import write_atomically
from caveat.trainer.runtime.budget import Budget
from caveat.trainer.runtime.cluster import Cluster, Work

if TYPE_CHECKING:
    from caveat.core.llm.model import Model

CHARACTERS_A_TOKEN = 3.3
_FEW_TOKENS = 5000
_TIMED_TOKENS = 48


@dataclass
class Runner:
    name: str  # of the model
    load: Callable[[str], "Model"]
    progress: Progress = silent
    warn: Callable[[str], None] = lambda message: None
    cluster: Cluster | None = None
    is_large: bool = False  # It writes blocks and judges functions, as the large model does.

    @classmethod
    def of(cls, model: "Model") -> "Runner":
        return cls(model.identity.name, lambda name: model)

    @cached_property
    def model(self) -> "Model":
        """Loaded on first use, so that bad input is refused before."""
        return self.load(self.name)

    def cache(self, dataset: Path) -> Path:
        model = self.model
        parts = model.identity.fingerprint, model.backend.number_format, model.tokenizer.infill_order
        return dataset / "cache" / "-".join(filter(None, parts))

    def run(self, work: Work, jobs: Iterable[tuple[str, Any]], folder: Path, together: int) -> Iterator[str]:
        """Yields each job's name once its file is in the folder. A worker takes `together` jobs at a time."""
        model = self.model
        results = self.cluster.run(model, work, jobs, together) if self.cluster else work(model, jobs)
        for name, data in results:
            write_atomically(folder / name, data)
            yield name

    def seconds_for(self, tokens: float) -> float:
        """To read so many tokens of a prompt."""
        cache = self.model.backend.new_cache()
        for _ in range(2):  # The first pass wakes the threads.
            began = time.perf_counter()
            cache.forward(range(_TIMED_TOKENS), (), 1)
        return (time.perf_counter() - began) * tokens / _TIMED_TOKENS

    def forecast(self, what: str, tokens: float, size: float, folder: Path, budget: Budget) -> None:
        """Say how long large work will take and how many bytes it needs, and refuse what cannot fit.

        `tokens` is its cost, in tokens of a prompt.
        """
        if tokens < _FEW_TOKENS:
            return
        seconds = self.seconds_for(tokens)
        share = min(budget.left / seconds, 1.0)
        size, free = (
            size * share,
            shutil.disk_usage(
                next(path for path in (folder, *folder.absolute().parents) if path.exists())
            ).free,
        )
        if size > free:
            raise CaveatError(
                f"{what} needs about {size / 1e9:.1f} GB in {folder}, "
                f"and {free / 1e9:.1f} GB is free: give a --limit"
            )
        how_long = f"about {max(seconds / 60, 1):,.0f} min" + (" in one process" if self.cluster else "")
        cut = f"; the budget allows about {share:.0%} of it" if share < 1 else ""
        self.warn(f"{what} takes {how_long}{cut}, and {max(size / 1e6, 1):,.0f} MB of disk")
