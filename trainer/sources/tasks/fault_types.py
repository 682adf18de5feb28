"""The eight types of hallucination, from CodeHalu, and the rule that tells them by the exception."""

import re
from collections import Counter
from collections.abc import Sequence

from caveat.core.text import line_start

UNDEFINED = "undefined"

# What each type means, and the words in a test's feedback that show it.
TYPES = {
    "data-compliance": (
        "a value has the wrong type, or is not allowed",
        "TypeError|ValueError|ZeroDivisionError|ArithmeticException|ClassCastException|NumberFormatException"
        "|IllegalArgumentException|NullPointerException|incompatible types|bad operand type",
    ),
    "structure-access": (
        "it uses an index or key that does not exist",
        "IndexError|KeyError|OutOfBoundsException|NoSuchElementException|EmptyStackException",
    ),
    "external-source": (
        "it imports a module that does not exist",
        "ImportError|ModuleNotFoundError|ClassNotFoundException|NoClassDefFoundError"
        r"|package \S+ does not exist",
    ),
    "identity": (
        "it uses a name or attribute that is not defined",
        "NameError|AttributeError|UnboundLocalError|cannot find symbol",
    ),
    "computational-boundary": (
        "a number overflows, or a loop ends at the wrong time or never",
        "OverflowError|StopIteration|Timeout|TimedOut|timed out",
    ),
    "physical-constraint": (
        "it runs out of memory, or recurses too deeply",
        "RecursionError|MemoryError|StackOverflowError",
    ),
    "logic-deviation": (
        "it runs, and gives the wrong result",
        "AssertionError|AssertionFailedError|ComparisonFailure|tests? failed|wrong answer",
    ),
    "logic-breakdown": (
        "it loses the thread: it is not valid code, or repeats itself",
        r"SyntaxError|IndentationError|TabError|illegal start of|reached end of file|' expected",
    ),
}


def type_by_rule(feedback: str) -> str:
    """An exception at the start of a line outranks one that a message only mentions; then the last counts."""
    found = [
        (
            not re.search(r"\s", feedback[line_start(feedback, match.start()) : match.start()]),
            match.start(),
            name,
        )
        for name, (_, words) in TYPES.items()
        for match in re.finditer(words, feedback, re.IGNORECASE)
    ]
    return max(found)[2] if found else UNDEFINED


def majority(votes: Sequence[str]) -> str:
    name, count = Counter(votes).most_common(1)[0]
    return name if 2 * count > len(votes) else UNDEFINED
