"""What the tests share: stand-ins for the model, a client, and a hub."""

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CURSOR = "‸"


def split_at_cursor(marked):
    before, _, after = marked.partition(CURSOR)
    return before, after
