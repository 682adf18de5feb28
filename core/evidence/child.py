"""The examiner's process: a question in on each line, and its findings out as they come."""

import json
import sys
import time
from collections.abc import Iterator
from dataclasses import asdict, replace

import psutil

from caveat.core.errors import CaveatError
from caveat.core.evidence.syntax import syntax_error
from caveat.core.records import Finding
from caveat.core.requests import EvidenceRequest
from caveat.core.storage import structured
from caveat.core.syntax.languages import named
from caveat.core.threads import lower_priority

_MOST_BYTES = 600_000_000  # jedi keeps all that it has read


def examine(question: EvidenceRequest) -> Iterator[Finding]:
    """Raises TimeoutError when the question's time is over."""
    deadline, language = time.monotonic() + question.seconds, named(question.language)
    text = question.text.removeprefix("\ufeff")

    def found() -> Iterator[Finding]:
        # Macros make much working C and C++ unparsable, and only a completion is blamed for that.
        if not (question.reviewed and language.name in ("c", "cpp")):
            error = syntax_error(text, language)
            yield from [error] if error and error.row in question.rows else []
        if language.name == "python":
            from caveat.core.evidence.python.examining import examine_python

            yield from examine_python(text, question, deadline)

    for finding in found():
        shift = 0 if finding.row else len(question.text) - len(text)  # An editor's columns count the mark.
        yield replace(finding, start=finding.start + shift, end=finding.end + shift)


def main() -> None:
    lower_priority(5)
    output, sys.stdout = sys.stdout, sys.stderr
    for line in sys.stdin.buffer:
        whole, error = False, ""
        try:
            for finding in examine(structured(json.loads(line), EvidenceRequest)):
                print(json.dumps(asdict(finding)), file=output, flush=True)
            whole = True
        except TimeoutError:
            pass
        except CaveatError as cause:
            error = str(cause)
        last = psutil.Process().memory_info().rss > _MOST_BYTES
        print(json.dumps({"whole": whole, "error": error, "last": last}), file=output, flush=True)


if __name__ == "__main__":
    main()
