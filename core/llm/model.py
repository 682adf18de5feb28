"""A loaded model: decode from a prompt, reusing the cache, and stop at once when asked."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np

from caveat.core.errors import Cancelled
from caveat.core.llm.backends.base import Backend, Prediction
from caveat.core.llm.backends.cpu.backend import CpuBackend
from caveat.core.llm.backends.tree_backend import TreeBackend
from caveat.core.llm.identity import ModelIdentity
from caveat.core.llm.prefix_cache import PREFILL_CHUNK, CachedPrefix, PrefixCache
from caveat.core.llm.prompt import MAX_TOKENS, Prompt, build_chat_prompt, build_message_prompt, build_prompt
from caveat.core.llm.speculation import Drafter
from caveat.core.llm.tokenizer import Tokenizer
from caveat.core.llm.tree import PromptGroup, Sampler, decode_together
from caveat.core.prompt.window import Window
from caveat.core.text import line_end

_LEFT_FOR_THE_REQUEST = 8  # tokens: not worth a pass of their own
_STEP = 1000  # characters
_DEPTHS = (0.72, 0.88, 1.0)
_MIDDLE_DEPTHS = (0.375, 0.5, 0.625, 0.75)
_FUNCTION_DEPTHS = (1 / 2, 2 / 3, 5 / 6)


@dataclass
class Model:
    identity: ModelIdentity
    tokenizer: Tokenizer
    backend: Backend
    context: int  # the most tokens that it can read
    version: str = ""  # changes with all that its predictions depend on, except Caveat's code
    load_again: Callable[[], Backend] | None = None
    _prefix_cache: PrefixCache = field(default_factory=PrefixCache)

    def repair(self, wait: bool = False) -> None:
        """Replace weights whose packed file is damaged, and forget what was read with them.

        With `wait`, all of the file is verified first. Otherwise damage that changed no stamp may show later.
        """
        if self.load_again and isinstance(self.backend, CpuBackend) and not self.backend.file.is_intact(wait):
            self.backend, self._prefix_cache = self.load_again(), PrefixCache()

    @property
    def replays(self) -> bool:
        """Whether `replay` gives what `score` would, to the bit. In torch, rounding depends on the batch."""
        return isinstance(self.backend, CpuBackend)

    @property
    def probed_layers(self) -> tuple[int, ...]:
        """The layers whose states a new detector reads."""
        return tuple(sorted({round(share * self.backend.depth) for share in _DEPTHS}))

    def _layers_at(self, depths: Sequence[float]) -> tuple[int, ...]:
        return tuple(sorted({max(round(share * self.backend.depth), 1) for share in depths}))

    @property
    def middle_layers(self) -> tuple[int, ...]:
        """Those that a new defect detector reads. Later ones say more of the next token than of the code."""
        return self._layers_at(_MIDDLE_DEPTHS)

    @property
    def function_layers(self) -> tuple[int, ...]:
        """Those that a new detector of whole functions reads."""
        return self._layers_at(_FUNCTION_DEPTHS)

    def prompt(self, window: Window) -> Prompt:
        return build_prompt(window, self.tokenizer, self._prompt_limit)

    def steady_prompt(self, window: Window) -> Prompt:
        """Of a window with too many tokens, whole steps are left out, so that the next one begins alike."""
        prompt = self.prompt(window)
        while len(prompt.ids) >= self._prompt_limit and len(window.before) > 2 * _STEP:
            window = replace(
                window, before=window.before[line_end(window.before, _STEP) + 1 :] or window.before[_STEP:]
            )
            prompt = self.prompt(window)
        return prompt

    def chat_prompt(self, question: str, begun: Window) -> Prompt:
        return build_chat_prompt(question, begun, self.tokenizer, self._prompt_limit)

    def message_prompt(self, begun: str) -> Prompt:
        return build_message_prompt(begun, self.tokenizer, self._prompt_limit)

    @property
    def _prompt_limit(self) -> int:
        return min(MAX_TOKENS, self.context * 3 // 4)

    def unread(self, window: Window) -> int:
        """How many tokens of the window's prompt no cache holds."""
        return self._prefix_cache.unread(self.prompt(window).ids)

    def prefill(self, window: Window, cancelled: Callable[[], bool]) -> None:
        """Have a window in a cache before it is asked for."""
        self.repair()
        ids = self.prompt(window).ids
        if self._prefix_cache.unread(ids) > _LEFT_FOR_THE_REQUEST:
            with self._prefix_cache.nearest(self.backend, ids) as (context, _):
                context.interruptible = True
                context.prefill(ids, 0, cancelled)

    @contextmanager
    def _context_for(
        self, prompt: Prompt, cancelled: Callable[[], bool], interruptible: bool
    ) -> Iterator[tuple[CachedPrefix, list[int]]]:
        """A context that lacks at most a chunk of the prompt, and the end that it dropped."""
        self.repair()
        with self._prefix_cache.nearest(self.backend, prompt.ids) as (context, dropped):
            context.interruptible = interruptible
            # The prompt's last token is always read again: the cache does not hold its prediction.
            context.truncate(len(prompt.ids) - 1)
            context.prefill(prompt.ids[:-1], PREFILL_CHUNK - 1, cancelled)
            yield context, dropped

    def score(
        self,
        prompt: Prompt,
        ids: Sequence[int],
        layers: Sequence[int],
        cancelled: Callable[[], bool] = lambda: False,
        attention: bool = False,
    ) -> Iterator[Prediction]:
        """Teacher forcing: the prediction after the prompt, and after each of these tokens."""
        with self._context_for(prompt, cancelled, interruptible=True) as (context, _):
            tokens, length = [*prompt.ids, *ids], len(prompt.ids)
            while unread := tokens[len(context.ids) : len(context.ids) + PREFILL_CHUNK]:
                count = min(len(context.ids) + len(unread) - length + 1, len(unread))
                for prediction in context.forward(unread, layers, count, cancelled, length * attention):
                    if cancelled():  # The caller's work on a chunk's tokens adds up to a pass.
                        raise Cancelled
                    yield prediction

    def replay(
        self, final: np.ndarray, states: np.ndarray, cancelled: Callable[[], bool]
    ) -> Iterator[Prediction]:
        """The predictions that had these states. Only the output layer is computed."""
        self.repair()
        assert isinstance(self.backend, CpuBackend)
        for start in range(0, len(final), PREFILL_CHUNK):
            if cancelled():
                raise Cancelled
            batch = slice(start, start + PREFILL_CHUNK)
            yield from map(Prediction, self.backend.logits(final[batch]), states[batch])

    def decode(
        self,
        prompt: Prompt,
        sampler: Sampler,
        layers: Sequence[int],
        cancelled: Callable[[], bool] = lambda: False,
        attention: bool = False,
        matches: Callable[[], Sequence[Sequence[int]]] = tuple,
    ) -> None:
        """The reader gets the same predictions whether or not tokens were drafted, and from whatever."""
        with self._context_for(prompt, cancelled, interruptible=False) as (context, dropped):
            unread = list(prompt.ids[len(context.ids) :])
            drafter = Drafter(prompt, self.tokenizer, dropped) if self.backend.verifies_drafts else None
            while True:
                draft = drafter.draft(matches(), len(unread)) if drafter else []
                predictions = context.forward(
                    [*unread, *draft], layers, len(draft) + 1, cancelled, len(prompt.ids) * attention
                )
                for right, prediction in enumerate(predictions):
                    id = sampler(prediction)
                    if drafter and id is not None:
                        drafter.add(id)
                    if draft[right : right + 1] != [id]:
                        break
                context.truncate(len(context.ids) - len(draft) + right)
                if id is None:
                    return
                unread = [id]

    def decode_many(self, groups: Iterable[PromptGroup], layers: Sequence[int]) -> Iterator[PromptGroup]:
        """The same as `decode` for every prompt, but batched where the network can. Yields what is done."""
        self.repair()
        if isinstance(self.backend, TreeBackend):
            yield from decode_together(self.backend, groups, layers)
            return
        for group in groups:
            for prompt, sampler in zip(group.prompts, group.samplers, strict=True):
                self.decode(prompt, sampler, layers)
            yield group
