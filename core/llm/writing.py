"""Write one completion: take the model's predictions until the text that fits is known."""

from caveat.core.llm.generation import Generation, Pick, Step
from caveat.core.llm.model import Model
from caveat.core.llm.network import Prediction
from caveat.core.llm.prompt import Prompt
from caveat.core.llm.vocabulary import Vocabulary
from caveat.core.llm.window import Window
from caveat.core.syntax.fit import Fitter

TOKENS_A_LINE = 80


class Writing:
    def __init__(
        self, window: Window, prompt: Prompt, vocabulary: Vocabulary, max_lines: int, room: int
    ) -> None:
        self.window = window
        self.generation = Generation(prompt, vocabulary)
        self.fitter = Fitter(window.before, window.after, window.language, max_lines)
        self._room = room
        self._line_began = 0

    @classmethod
    def begin(cls, model: Model, window: Window, max_lines: int) -> "Writing":
        prompt = model.prompt(window)
        return cls(window, prompt, model.vocabulary, max_lines, model.context - len(prompt.ids))

    def read(self, prediction: Prediction, pick: int | Pick | None = None) -> int | None:
        """The token to read next, or None when the completion is finished."""
        step = self.generation.choose(prediction, pick)
        return step.id if self.add(step) else None

    def add(self, step: Step) -> bool:
        """Take a step that has been chosen, now or in an earlier run. Returns whether more are wanted."""
        generation, lines = self.generation, len(self.fitter.lines)
        generation.add(step)
        self.fitter.feed(generation.text, generation.ended)
        count = len(generation.steps)
        if len(self.fitter.lines) != lines:
            self._line_began = count
        return not self.fitter.done and count < min(self._room, self._line_began + TOKENS_A_LINE)
