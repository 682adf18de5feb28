"""Play a typist through a data set: what each threshold for partial suggestions gives, and stopping early."""

import argparse
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.detector_quality import writer_of
from benchmarks.tables import table
from caveat.core.detectors.choice import detector_for
from caveat.core.pipelines.partial import SURE
from caveat.trainer.data.splits import SPLITS
from caveat.trainer.evaluation.replay import Replay, replays
from caveat.trainer.evaluation.typist import Typing, is_right
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.sources.code.traces import load_traces, trace_name


def thresholds(split: str, played: list[Replay]) -> None:
    rows = []
    for least in (0.5, 0.6, 0.65, 0.7, 0.75, 0.8, 0.9):
        total = sum((replay.typed(least) for replay in played), Typing())
        everywhere = [
            is_right(text, sample.reference)
            for replay in played
            for sample, suggest in zip(replay.row.samples, replay.suggestions, strict=True)
            if (text := suggest(least))
        ]
        shares = total.share_right, total.share_saved, total.net_share_saved, float(np.mean(everywhere))
        rows.append([f"{least:.2f}", total.shown, *shares])
    header = "Suggestions", "Right", "Saved", "Less a key for each accept", "Right, at every cut point"
    table([f"Least chance ({split}, {len(played)} passages)", *header], rows)


def early_stop(played: dict[str, list[Replay]], cache: Path) -> None:
    """Can the state at the prompt's end tell that nothing will be shown, better than the first token does?"""
    data = {}
    for split, of_split in played.items():
        rows = [
            (trace[0].states[-1], np.exp(trace[0].deciding_logprob), bool(suggest(SURE)))
            for replay in of_split
            for trace, suggest in zip(
                load_traces(cache / trace_name(replay.row.id)) or (), replay.suggestions, strict=True
            )
        ]
        states, first, shown = map(np.array, zip(*rows, strict=True))
        data[split] = states.astype(np.float32), first[:, None], shown
    rows = []
    for name, columns in (("The first token's probability", [1]), ("The last state", [0]), ("Both", [0, 1])):
        train, test = (np.hstack([data[split][column] for column in columns]) for split in ("train", "test"))
        probe = make_pipeline(StandardScaler(), LogisticRegression(C=0.003, max_iter=300)).fit(
            train, data["train"][2]
        )
        scores, shown = probe.decision_function(test), data["test"][2]
        stopped = np.mean(scores[~shown] < np.quantile(scores[shown], 0.02))
        rows.append([name, float(roc_auc_score(shown, scores)), float(stopped)])
    table(["Will anything be shown?", "ROC-AUC", "Empty answers stopped, losing 2% of the others"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    dataset = parser.parse_args().dataset
    runner = Runner.of(writer_of(dataset))
    detector = detector_for(runner.model, None)
    played = {split: list(replays(dataset, split, detector, runner)) for split in SPLITS}
    thresholds("train and validation", played["train"] + played["validation"])
    thresholds("test", played["test"])
    early_stop(played, runner.cache(dataset))


if __name__ == "__main__":
    main()
