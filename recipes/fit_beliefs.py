"""Fit a belief classifier on a data set of completions, and put it into its model's shipped detectors.

python recipes/fit_beliefs.py DATASET [--minutes N]
"""

import argparse
from pathlib import Path

from fit_shipped import ship

from caveat.cli.terminal import progress_bar, warn
from caveat.core.belief.sampling import Sampling
from caveat.core.detectors import store
from caveat.core.detectors.card import COMPLETION
from caveat.core.features.names import PREDICTING_STATES
from caveat.core.llm.load import load_model
from caveat.trainer.data.dataset import read_manifest
from caveat.trainer.features.examples import examples
from caveat.trainer.features.shards import spec_for
from caveat.trainer.runtime.budget import Budget
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.training.belief.classifier import train_belief
from caveat.trainer.training.starting_points import load_trainable


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--minutes", type=float, help="of sampling")
    arguments = parser.parse_args()
    identity = read_manifest(arguments.dataset).model
    with progress_bar() as progress:
        runner = Runner(identity.name, lambda name: load_model(name, progress=progress), progress, warn)
        data = examples(arguments.dataset, spec_for([PREDICTING_STATES], runner.model), runner)
        classifier = train_belief(None, data, Sampling(), runner, Budget.of(arguments.minutes))
    warn(str(classifier.spec.metrics))
    for entry in store.entries():
        if (
            entry.shipped
            and entry.card.role == COMPLETION
            and entry.card.model
            and entry.card.suits(identity)
        ):
            detector = load_trainable(entry.folder)
            detector.believe_as(classifier)
            ship(detector, entry.folder)


if __name__ == "__main__":
    main()
