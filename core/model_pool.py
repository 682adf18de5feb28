"""Keep a small and a large model loaded, with their detectors, for as long as requests ask for them."""

import gc
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace

import psutil

from caveat.core import memory
from caveat.core.detectors import store
from caveat.core.detectors.card import COMPLETION, DEFECT, FUNCTIONS, MODEL, OTHERS, REVIEW
from caveat.core.detectors.choice import detector_for
from caveat.core.detectors.detector import Detector
from caveat.core.detectors.files import read_card
from caveat.core.llm.choice import chosen_large_model, chosen_model
from caveat.core.llm.load import load_model
from caveat.core.llm.model import Model
from caveat.core.pipelines.scored_lines import Detectors, FunctionDetectors
from caveat.core.progress import Progress, Warn, silent
from caveat.core.records import ServedBy
from caveat.core.requests import NONE, ModelOptions

Loader = Callable[[ModelOptions, Progress, Warn], Model]

_MEMORY_SHARE = 0.6  # of the machine's. Past that, the model that is not in use is freed.
_MOST_DETECTORS = 8  # sets of them


def load(options: ModelOptions, progress: Progress, warn: Warn) -> Model:
    return load_model(options.name, options.device, options.threads, progress, warn, options.infill)


@dataclass(frozen=True)
class Served:
    model: Model
    detectors: Detectors
    names: ServedBy
    functions: FunctionDetectors | None = None  # where it is the large model


class ModelPool:
    def __init__(self, warn: Warn, loader: Loader | None = None) -> None:
        self._warn, self._loader = warn, loader or load
        self._models: dict[bool, tuple[ModelOptions, Model]] = {}  # by whether it is the large one
        self._detectors: dict[Hashable, tuple[Detectors, FunctionDetectors | None]] = {}

    def __bool__(self) -> bool:
        return bool(self._models)

    def clear(self, *slots: bool) -> None:
        """Free both models; or the large one for True, and the small one for False."""
        if [slot for slot in slots or (False, True) if self._models.pop(slot, None)]:
            self._detectors.clear()
            gc.collect()
            memory.release()

    def _model(self, options: ModelOptions, large: bool, progress: Progress) -> Model:
        if model := next((model for loaded, model in self._models.values() if loaded == options), None):
            return model
        self.clear(large)
        if psutil.Process().memory_info().rss > _MEMORY_SHARE * psutil.virtual_memory().total:
            self.clear()
        model = self._loader(options, progress, self._warn)
        self._models[large] = options, model
        return model

    @staticmethod
    def _choose(model: Model, name: str | None, author: str, path: str) -> Detectors:
        def of_role(role: str) -> Detector:
            return detector_for(model, store.named_for(role, name), role, path, author)

        review = store.named_for(REVIEW, name) or store.active(model.identity, REVIEW, path)
        return Detectors(
            of_role(COMPLETION), of_role(DEFECT), of_role(REVIEW) if review and author == OTHERS else None
        )

    @staticmethod
    def _for_functions(model: Model, name: str | None, path: str, is_large: bool) -> FunctionDetectors | None:
        """A model that is the only one counts as large if it has been given such a detector."""
        named = store.named_for(FUNCTIONS, name)
        if not (is_large or named or store.has_its_own(model.identity, FUNCTIONS, path)):
            return None
        return FunctionDetectors(
            *(detector_for(model, named, FUNCTIONS, path, who) for who in (OTHERS, MODEL))
        )

    def served(
        self, options: ModelOptions, large: bool, author: str, path: str = "", progress: Progress = silent
    ) -> Served:
        """`large` asks for the large model, if there is one. Any process may switch models and detectors."""
        name, small = options.detector, options.name or chosen_model()
        stamps = store.stamp(), name and store.stamp(name), store.projects_around(path)  # before any download
        large = large and options.large != NONE
        wanted = options.large or chosen_large_model() if large else NONE
        loading = replace(options, name=small if wanted == NONE else wanted, large=NONE, detector=None)
        model = self._model(loading, wanted != NONE, progress)
        if (key := (model.identity, author, stamps, large, wanted)) not in self._detectors:
            card = read_card(store.find(name)) if name else None
            if wanted != NONE and card and not (card.function or card.suits(model.identity)):
                name = None  # It is the small model's.
            functions = self._for_functions(model, name, path, wanted != NONE) if large else None
            kept = list(self._detectors.items())[-_MOST_DETECTORS:]
            self._detectors = dict([*kept, (key, (self._choose(model, name, author, path), functions))])
        (detectors, functions), named = self._detectors[key], model.identity.name
        deciding = functions.for_others if functions else detectors.defect
        names = ServedBy(named if wanted == NONE else small, named if functions else None, deciding.name)
        return Served(model, detectors, names, functions)
