"""Complete a trace's requests with llama.cpp and with plain transformers.

Caveat's own code builds their prompts, heals their first tokens and tells them when to stop, off the clock.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from caveat.core.llm.backends.base import Prediction
from caveat.core.llm.completion_decoder import CompletionDecoder
from caveat.core.llm.load import load_model
from caveat.core.llm.prompt import build_prompt
from caveat.core.prompt.layouts import ANCHORED, LAYOUTS
from caveat.core.requests import Request

Choose = Callable[[np.ndarray], int | None]
Engine = Callable[[Sequence[int], Choose], int]  # returns how many of the prompt's tokens it had to read


@dataclass
class Timing:
    tokens: list[float] = field(default_factory=list)  # the seconds until each
    first_line: float = 0.0
    prefilled: int = 0
    text: str = ""


def llama_cpp(weights: Path, threads: int) -> Engine:
    import llama_cpp

    # At a prompt's usual length, flash attention and a mapped file each slow its decoding on a CPU.
    quickest = {"flash_attn": False, "use_mmap": False, "n_threads": threads, "n_threads_batch": threads}
    model = llama_cpp.Llama(str(weights), n_ctx=4096, verbose=False, **quickest)

    def complete(prompt: Sequence[int], choose: Choose) -> int:
        # Its prompt cache: what the last request shares with this one stays.
        model.n_tokens = model.longest_token_prefix(model.input_ids[: model.n_tokens].tolist(), prompt[:-1])
        unread = list(prompt[model.n_tokens :])
        prefilled = len(unread)
        while unread[0] is not None:
            model.eval(unread)
            logits = np.ctypeslib.as_array(llama_cpp.llama_get_logits_ith(model.ctx, -1), (model.n_vocab(),))
            unread = [choose(logits)]
        return prefilled

    return complete


def plain_transformers(folder: Path, threads: int) -> Engine:
    import torch
    import transformers

    from caveat.core.llm.backends.torch_decoder import pick_dtype

    torch.set_num_threads(threads)
    transformers.logging.disable_progress_bar()
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=pick_dtype("cpu"))

    def complete(prompt: Sequence[int], choose: Choose) -> int:
        def force(ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
            chosen = choose(scores[0].float().numpy())
            scores[0, model.config.eos_token_id if chosen is None else chosen] = torch.inf
            return scores

        ids = torch.tensor([prompt])
        model.generate(
            ids,
            attention_mask=torch.ones_like(ids),
            do_sample=False,
            max_new_tokens=999,
            logits_processor=[force],
        )
        return len(prompt)

    return complete


def timings(engine: Engine, model: str, requests: Sequence[Request]) -> list[Timing]:
    tokenizer = load_model(model, "cpu").tokenizer

    def timing(request: Request) -> Timing:
        window = LAYOUTS[ANCHORED].at_cursor(request.text, request.offset, request.language)
        prompt, found = build_prompt(window, tokenizer), Timing()
        line, block = (
            CompletionDecoder(window, prompt, tokenizer, lines, 2048) for lines in (1, request.max_lines)
        )

        def choose(logits: np.ndarray) -> int | None:
            nonlocal began
            now = time.perf_counter()
            found.tokens.append(now - began)
            token = block.step(Prediction(logits, np.empty(0)))
            if not found.first_line and not (line.add(block.state.steps[-1]) and token is not None):
                found.first_line, found.text = found.tokens[-1], line.stop.text
            began += time.perf_counter() - now
            return token

        began = time.perf_counter()
        found.prefilled = engine(prompt.ids, choose)
        return found

    return [timing(request) for request in requests]
