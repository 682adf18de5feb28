"""A loaded model: decode from a prompt, reusing the cache, and stop at once when asked."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from caveat.core.errors import Cancelled
from caveat.core.llm.identity import ModelIdentity
from caveat.core.llm.llama import LlamaNetwork
from caveat.core.llm.network import Network, Prediction
from caveat.core.llm.prompt import MAX_TOKENS, Prompt, build_prompt
from caveat.core.llm.tree import Bundle, Reader, decode_together
from caveat.core.llm.vocabulary import Vocabulary
from caveat.core.llm.window import Window

PREFILL_CHUNK = 96
_DEPTHS = (0.72, 0.88, 1.0)


@dataclass
class Model:
    identity: ModelIdentity
    vocabulary: Vocabulary
    network: Network
    context: int  # the most tokens that it can read
    _cached: list[int] = field(default_factory=list)

    @property
    def probed_layers(self) -> tuple[int, ...]:
        """The layers whose states a new detector reads."""
        return tuple(sorted({round(share * self.network.depth) for share in _DEPTHS}))

    def prompt(self, window: Window) -> Prompt:
        return build_prompt(window, self.vocabulary, min(MAX_TOKENS, self.context * 3 // 4))

    def decode(
        self,
        prompt: Sequence[int],
        reader: Reader,
        layers: Sequence[int],
        cancelled: Callable[[], bool] = lambda: False,
    ) -> None:
        # The prompt's last token is always read again: the cache does not hold its prediction.
        shared = 0
        while shared < min(len(self._cached), len(prompt) - 1) and self._cached[shared] == prompt[shared]:
            shared += 1
        del self._cached[self.network.rewind(shared) :]
        for start in range(len(self._cached), len(prompt), PREFILL_CHUNK):
            prediction = self._read(prompt[start : start + PREFILL_CHUNK], layers, cancelled)
        while (id := reader(prediction)) is not None:
            prediction = self._read([id], layers, cancelled)

    def decode_many(self, bundles: Iterable[Bundle], layers: Sequence[int]) -> Iterator[Bundle]:
        """The same as `decode` for every prompt, but batched where the network can. Yields what is done."""
        if isinstance(self.network, LlamaNetwork):
            yield from decode_together(self.network, bundles, layers)
            return
        for bundle in bundles:
            for prompt, reader in zip(bundle.prompts, bundle.readers, strict=True):
                self.decode(prompt, reader, layers)
            yield bundle

    def _read(self, ids: Sequence[int], layers: Sequence[int], cancelled: Callable[[], bool]) -> Prediction:
        if cancelled():
            raise Cancelled
        cached, self._cached = self._cached, []  # A pass that fails leaves the cache in an unknown state.
        prediction = self.network.read(ids, layers)
        self._cached = [*cached, *ids]
        return prediction
