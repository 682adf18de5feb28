"""Turn the progress of a run's stages into one share of the whole, which never goes back."""

from caveat.core.progress import Progress
from caveat.trainer.runtime.budget import UNLIMITED, Budget

# Without a budget, nobody knows which stages will follow. Each takes about this share of what is left.
_SHARES = {"Generating": 0.6, "Solving": 0.4, "Extracting features": 0.4, "Sampling": 0.4, "Fitting": 0.25}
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
