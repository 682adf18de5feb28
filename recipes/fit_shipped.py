"""Fit the shipped detectors on the default model's data set, and put them into the package.

python recipes/fit_shipped.py DATASET
"""

import shutil
import sys
from pathlib import Path

from caveat.cli.terminal import progress_bar
from caveat.core.detectors.store import GENERIC, SHIPPED
from caveat.core.llm.identity import DEFAULT_MODEL
from caveat.core.llm.load import load_model
from caveat.trainer.examples import examples
from caveat.trainer.fit import Recipe, untrained
from caveat.trainer.folder import SPLITS
from caveat.trainer.train import fitted

ESTIMATOR = "mlp"  # The transformer validates no better, and takes twice the time.


def main(dataset: Path) -> None:
    with progress_bar() as progress:
        model = load_model(DEFAULT_MODEL, progress=progress)
        data = {split: list(examples(dataset, split, model, progress)) for split in SPLITS}
        # The two differ in the hidden states alone, so the generic one also shows what those are worth.
        for name, identity, layers in (
            (GENERIC, None, ()),
            ("smollm2-360m", model.identity, model.probed_layers),
        ):
            start = untrained(data["train"], ESTIMATOR, identity, layers, Recipe())
            detector = fitted(data, start, Recipe(), dataset, progress)
            shutil.rmtree(SHIPPED / name, ignore_errors=True)
            detector.save(SHIPPED / name)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
