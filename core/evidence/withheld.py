"""Keep what a checker has seen in excluded and ignored files out of its findings.

A checker follows imports by itself, and its messages and lists of names can quote what it found there. So
Caveat notes the words of those files, for one purpose: to strike out each that no other file has.
"""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from caveat.core.evidence.project import Project
from caveat.core.files.folders import INSTALLED, is_foreign
from caveat.core.files.ignored import ignored_among
from caveat.core.files.listing import Listing
from caveat.core.files.policy import Policy, UnreadableSettings
from caveat.core.records import BAD_ARGUMENTS, NAME_KINDS, Finding

_WORD = re.compile(rb"[\w$\x80-\xff]+")
_LITERAL = re.compile(r'"([^"]+)"?')
_CUT_SHORT = re.compile(r"([\w$]+)(?:\.\.\.|…)")
_DATA = (".json", ".pyi")  # Checkers import these too.
# Of which the messages themselves are made.
_PROSE = """a an and any argument arguments attribute but call cannot class declared defined does enough
exist expected exported few field find for function got has have identifier in installed is it known
literal many may member method module name named namespace needs no not object of on only or package parameter
properties property specify static struct take the there to too type typeof undeclared undefined unknown use
want"""


def _words(data: bytes) -> set[bytes]:
    return set(_WORD.findall(data.replace(b"\0", b"")))  # UTF-16 has zeros between a word's letters.


def _encoded(text: str) -> bytes:
    return text.encode(errors="replace")


class Withheld:
    """The files of a repository that may feed no other file. GitFailed says that git cannot tell."""

    def __init__(self, root: Path, endings: Sequence[str]) -> None:
        self.root, self._endings = root, (*endings, *_DATA)
        self._policy = Policy()
        self._project: Project | None = None
        self._listing: Listing | None = None
        self._paths: set[Path] = set()
        self._unread: set[Path] = set()  # those whose words are not in the vocabulary
        self._vocabulary: set[bytes] = set()
        self._public: dict[str, bool] = {}  # by pattern
        self._current = False

    def begin(self, exclude: tuple[str, ...]) -> None:
        """For each question. The files are looked at again when they are first needed."""
        if exclude != self._policy.exclude:
            self._project = None
        self._policy, self._current = Policy(exclude, self.root), False

    def context_among(self, paths: Iterable[Path]) -> list[Path]:
        return self._policy.context_among(paths, self.root)

    def _enters(self, folder: Path) -> bool:
        """A vendored or hidden folder counts as a library, unless it is excluded."""
        if folder.name in (*INSTALLED, ".git"):
            return False
        try:
            return not is_foreign(folder.name) or bool(self._policy.folder_refusal(folder))
        except UnreadableSettings:
            return True

    def _among(self, paths: Sequence[Path]) -> set[Path]:
        refused = {path for path in paths if not self._policy.allows(path)}
        real = {path: path.resolve() if path.is_symlink() else path for path in paths if path not in refused}
        ignored = ignored_among((path for path in real.values() if path.is_relative_to(self.root)), self.root)
        return refused | {path for path in real if real[path] in ignored}

    def _files(self) -> Project:
        if self._project and self._current:
            return self._project
        project, self._project = self._project, None  # It stays so if git fails.
        if project and self._listing and not self._listing.rules_have_changed():
            created, changed, gone = project.changes()
        else:
            project = Project(self.root, self._endings, self._enters)
            self._paths, self._unread, self._vocabulary, self._public = set(), set(), set(), {}
            created, changed, gone, self._listing = project.paths(""), [], [], None
        if created or changed or gone:
            self._public = {}
        if created or not self._listing:
            names = (path.relative_to(self.root).as_posix() for path in project.paths(""))
            self._listing = Listing.of(self.root, names)
        self._paths = self._paths - set(gone) | self._among(created)
        self._unread = self._unread.union(created, changed) & self._paths
        self._project, self._current = project, True
        return project

    @property
    def paths(self) -> set[Path]:
        self._files()
        return self._paths

    def is_public(self, pattern: str, phrase: str) -> bool:
        """Whether a file that may be read holds the phrase."""
        files, whole = self._files(), pattern.format(re.escape(phrase))
        if whole not in self._public:
            texts = files.mentioning(phrase, self._paths)
            self._public[whole] = any(re.search(whole, text) for _, text in texts)
        return self._public[whole]

    def _is_within_reach(self, path: Path, text: str) -> bool:
        """A checker comes upon data files and hidden folders only where code names them."""
        parts = path.relative_to(self.root).parts
        name = next(filter(is_foreign, parts[:-1]), path.name if path.suffix == ".json" else None)
        return name is None or name in text or self.is_public("{}", name)

    def censor(self, text: str) -> "Censor":
        """For the findings in this text."""
        self._files()
        for path in [path for path in self._unread if self._is_within_reach(path, text)]:
            self._unread.remove(path)
            with suppress(OSError):  # Then the checker cannot read it either.
                self._vocabulary |= _words(path.read_bytes())
        return Censor(self, text, self._vocabulary)


class Censor:
    def __init__(self, withheld: Withheld, text: str, vocabulary: set[bytes]) -> None:
        """`vocabulary` has the words of the withheld files."""
        self._withheld, self._text, self._vocabulary = withheld, text, vocabulary
        self._own = _words(_encoded(text))

    def _is_private(self, word: bytes) -> bool:
        if word in self._own or word not in self._vocabulary:
            return False
        return not self._withheld.is_public(r"(?<![\w$]){}(?![\w$])", word.decode())

    def reveals(self, message: str) -> bool:
        """By a word, by the start of one, or by a string: a password may be made of common words."""
        if not self._vocabulary:
            return False
        starts = tuple(map(_encoded, _CUT_SHORT.findall(message)))
        words = {word for word in _words(_encoded(message)) if word.decode().lower() not in _PROSE.split()}
        words |= {word for word in self._vocabulary if word.startswith(starts)} if starts else set()
        strings = (string for string in _LITERAL.findall(message) if string not in self._text)
        return any(map(self._is_private, words)) or any(
            _words(_encoded(string)) <= self._vocabulary for string in strings
        )

    def censored(self, finding: Finding, line: str) -> Finding:
        name, message = line[finding.start : finding.end].strip("'\""), finding.message
        if self.reveals(message):
            message = (
                f"'{name}' does not exist here" if finding.kind in NAME_KINDS else "the checker rejects this"
            )
            message = "these arguments do not fit the call" if finding.kind == BAD_ARGUMENTS else message
        names = (name for name in finding.names if not any(map(self._is_private, _words(_encoded(name)))))
        return replace(finding, message=message, names=tuple(names))
