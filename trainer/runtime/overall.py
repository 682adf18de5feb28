"""Turn the progress of a run's stages into one share of the whole, which never goes back."""

from caveat.core.progress import Progress
from caveat.trainer.runtime.budget import UNLIMITED, Budget

GENERATING, SOLVING, SAMPLING, FITTING = "Generating", "Solving", "Sampling", "Fitting"
EXTRACTING = "Extracting features"
# Without a budget, nobody knows which stages will follow. Each takes about this share of what is left.
_SHARES = {GENERATING: 0.6, SOLVING: 0.4, EXTRACTING: 0.4, SAMPLING: 0.4, FITTING: 0.25}
_OTHERS = 0.05
_STEPS = 1000


def overall(progress: Progress, budget: Budget) -> Progress:
    current, begun_at, share = "", 0.0, 0.0

    def report(stage: str, done: float, total: float) -> None:
        nonlocal current, begun_at, share
        if stage != current:
            current, begun_at = stage, share
        if budget == UNLIMITED:
            share = max(
                share,
                begun_at + (1 - begun_at) * _SHARES.get(stage, _OTHERS) * (total and min(done / total, 1)),
            )
        else:
            share = 1 - budget.left / budget.seconds
        progress(stage, min(int(share * _STEPS), _STEPS - 1), _STEPS)

    return report
