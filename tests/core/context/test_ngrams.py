import random
import re

from caveat.core.context.ngrams import look_up
from caveat.core.context.segment import build_segment
from caveat.core.context.sources import sources_at, without

QUEUE = "class Queue:\n    def size(self):\n        return self.storage.pending_count(strict)\n"


def found(text, files, hidden=()):
    project = without([build_segment(list(files.items()))], hidden)
    return look_up(text.encode(), sources_at(text, len(text), project))


def best(text, files, hidden=()):
    matches = found(text, files, hidden)[1].matches
    return max(matches, key=lambda match: match.length).following.decode() if matches else None


def test_the_longest_match_tells_what_follows_at_any_indentation():
    files = {"a.py": QUEUE, "b.py": "x = other.storage.flush()\n"}
    assert best("n = self.storage.", files).startswith("pending_count(")
    assert best("n = other.storage.", files).startswith("flush(")
    assert best("def size(self):\n\n\t", files).startswith("return self")
    assert best("def size(self):\n  return", files).startswith(" self.storage")


def test_a_name_that_is_only_begun_is_completed():
    assert best("self.storage.pend", {"a.py": QUEUE}).startswith("ing_count(")
    assert found("unrelated = pend", {"a.py": QUEUE})[1].endings == [(b"ing_count", 1)]


def test_nothing_of_a_hidden_file_is_found():
    files = {"a.py": "import os\n", "b.py": QUEUE, "c.py": "pass\n"}
    for end in range(1, len(QUEUE)):
        _, project = found(QUEUE[:end], files, ["b.py"])
        assert not project.endings or QUEUE[:end].endswith(("p", "i"))
        assert all(re.match(rb"\s*(\w{0,5}\s*(os\s*)?)$", match.following) for match in project.matches)


def test_a_match_ends_with_its_file():
    assert best("a = b", {"a.py": "a = b", "b.py": "secret"}) is None


def test_the_file_counts_above_and_below_but_not_the_cursors_line():
    text = "log.debug(1)\nlog.warn(2)\nlog.error(3)\n"
    offset = text.index("warn")
    own, _ = look_up(text[:offset].encode(), sources_at(text, offset))
    assert sorted(match.following[:5] for match in own.matches) == [b"debug", b"error"]


def test_the_longest_match_is_the_one_that_a_plain_search_finds():
    rng = random.Random(0)
    words = [rng.choice(["ab", "cd", "é", "(", ")", ".", "x1"]) for _ in range(3000)]
    files = {"a.py": " ".join(words)}
    for _ in range(100):
        start = rng.randrange(2900)
        query = ["unseen", *words[start : start + rng.randint(1, 4)]]
        longest = max(match.length for match in found(" ".join(query) + " ", files)[1].matches)
        assert longest >= len("".join(query[1:]).encode())
