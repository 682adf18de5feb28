"""The formats of packed weights, and which one a model gets. docs/figures.md has what each one costs."""

from dataclasses import dataclass

from caveat.core.llm.families import ModelConfig

_MOST_FOR_8_BITS = 2e9  # weights


@dataclass(frozen=True)
class WeightFormat:
    name: str
    bits: int  # of each weight, the embeddings included
    # Rounding may tip the choice between two tokens whose log-probabilities are no further apart than this.
    near_tie: float


INT8, INT5 = WeightFormat("int8", 8, 0.25), WeightFormat("int5", 5, 2.5)
FORMATS = {format.name: format for format in (INT8, INT5)}


def default_format(config: ModelConfig) -> WeightFormat:
    """Rounding costs a large model less, and memory costs it more."""
    heads = 2 * (config.query_heads + config.key_heads) * config.head_size
    rows = config.depth * (heads + (2 + config.gated) * config.mlp_size) + config.vocabulary
    return INT8 if rows * config.width <= _MOST_FOR_8_BITS else INT5
