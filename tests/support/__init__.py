"""What the tests share: stand-ins for the model, a client, and a hub."""

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CURSOR = "‸"


def split_at_cursor(marked):
    before, _, after = marked.partition(CURSOR)
    return before, after


def without_policy(patch=setattr):
    """Have every file allowed, to show that a test would notice."""
    from caveat.core.files.policy import Policy

    patch(Policy, "refusal_by_name", lambda policy, path: None)
