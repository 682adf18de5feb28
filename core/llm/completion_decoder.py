"""Write one completion: take the model's predictions until the text that fits is known."""

from caveat.core.llm.backends.base import Prediction
from caveat.core.llm.decode_state import DecodeState, Pick, Step
from caveat.core.llm.model import Model
from caveat.core.llm.ngram_rescoring import NgramRescorer
from caveat.core.llm.prompt import Prompt, headings
from caveat.core.llm.tokenizer import Tokenizer
from caveat.core.prompt.window import Window
from caveat.core.syntax.stop_criteria import StopCriteria

TOKENS_A_LINE = 80


class CompletionDecoder:
    def __init__(
        self, window: Window, prompt: Prompt, tokenizer: Tokenizer, max_lines: int, room: int
    ) -> None:
        self.window = window
        rescorer = NgramRescorer(window.before, window.sources, tokenizer) if window.sources else None
        self.state = DecodeState(prompt, tokenizer, rescorer)
        self.stop = StopCriteria(window.before, window.after, window.language, max_lines, headings(window))
        self._room = room
        self._line_began = 0

    @classmethod
    def begin(cls, model: Model, window: Window, max_lines: int) -> "CompletionDecoder":
        prompt = model.prompt(window)
        return cls(window, prompt, model.tokenizer, max_lines, model.context - len(prompt.ids))

    def step(self, prediction: Prediction, pick: int | Pick | None = None) -> int | None:
        """The token to read next, or None when the completion is finished."""
        step = self.state.choose(prediction, pick)
        return step.id if self.add(step) else None

    def add(self, step: Step) -> bool:
        """Take a step that has been chosen, now or in an earlier run. Returns whether more are wanted."""
        state, lines = self.state, len(self.stop.lines)
        state.add(step)
        self.stop.feed(state.text, state.ended)
        count = len(state.steps)
        if len(self.stop.lines) != lines:
            self._line_began = count
        return not self.stop.done and count < min(self._room, self._line_began + TOKENS_A_LINE)
