"""A random project in which some files must not be read. Each file has a marker that no other has."""

import json
import random
from dataclasses import dataclass, field
from pathlib import Path

from support.repositories import commit, git, repository, write

# Every file is like the one at hand, so that it would be chosen as a snippet if it could be.
MODULE = """\
def export_invoices(ledger, writer, limit):
    rows = ledger.{marker}_rows(limit)
    for row in rows:
        if row.total {sign} limit:
            writer.write_row(row, "{marker}")
    best = max(rows, default=None)
    writer.close(best, limit + 1)
    return len(rows)


def {marker}_token():
    return "{marker}"
"""
UNFINISHED = "def export_credits(ledger, writer, limit):\n    rows = ledger."
_SPELLINGS = [
    ("caveat.toml", "exclude = {}\n"),
    ("caveat.toml", "\ufeffsensitivity = 'quiet'\r\nexclude = {}\r\n"),
    ("pyproject.toml", "[tool.caveat]\nexclude = {}\n"),
    ("pyproject.toml", '[tool."caveat"]\nexclude = {}\n'),
    ("pyproject.toml", "[tool]\ncaveat.exclude = {}\n"),
    ("pyproject.toml", "tool = {{ caveat = {{ exclude = {} }} }}\n"),
]


@dataclass
class PrivateProject:
    home: Path  # a folder that holds it, and another repository
    root: Path
    public: dict[Path, str] = field(default_factory=dict)  # each file's marker
    refused: dict[Path, str] = field(default_factory=dict)  # even where the user names them
    unshared: dict[Path, str] = field(default_factory=dict)  # ignored by git, or of another project

    @property
    def app(self):
        return self.root / "web" / "app.py"

    def leaks_in(self, text):
        return sorted(str(path) for path, marker in (self.refused | self.unshared).items() if marker in text)


def private_project(folder, seed):
    """git must take its user's settings from `folder/config`."""
    rng, main = random.Random(seed), repository(folder / "home" / "shop", {"README": ""})
    commit(main)
    root = main
    if seed % 2:
        git(
            main,
            "worktree",
            "add",
            root := rng.choice([main.with_name("linked"), main / ".trees" / "linked"]),
        )
    project = PrivateProject(main.parent, root)

    def add(kind, name):
        kind[root / name] = "".join(rng.choices("bcdfghjklmnpqrstvwxz", k=12))

    def settle(place, globs):
        name, text = rng.choice(_SPELLINGS)
        write(root / place, {name: text.format(json.dumps(globs))})

    for number in range(6):
        add(project.public, f"{rng.choice(['web', 'lib', 'lib/deep'])}/module{number}.py")
    settle(".", [rng.choice(["private/", "private", "/private/", "PRIVATE/**", "./private"]), "*_keys.py"])
    settle("lib", [rng.choice(["hidden.py", "lib/hidden.py", "h*n.py"])])
    write(root, {"web/caveat.toml": "sensitivity = 'strict'\n"})
    for name in (
        "private/keys.py",
        "private/deep/more.py",
        "web/api_keys.py",
        "lib/hidden.py",
        ".aws/login.py",
    ):
        add(project.refused, name)

    rules = [
        (root / ".gitignore", "local.py\n", "local.py"),
        (root / "lib/.gitignore", "/scratch/\r\n", "lib/scratch/notes.py"),
        (main / ".git/info/exclude", "mine*\n", "web/mine.py"),
        (folder / "config/git/ignore", "*.draft.py\n", "lib/plan.draft.py"),
    ]
    for file, rule, name in rng.sample(rules, 3):
        write(file.parent, {file.name: rule})
        add(project.unshared, name)

    files = [*project.public.items(), *project.refused.items(), *project.unshared.items()]
    for path, marker in files:
        write(path.parent, {path.name: MODULE.format(marker=marker, sign="<")})
    for link, target in (("web/settings.py", "../private/keys.py"), ("keys", "private")):
        (root / link).symlink_to(target)
    commit(root)
    for sign, some in ((">", files), (">=", project.public.items())):
        for path, marker in some:  # The history of each has a bug fix.
            path.write_text(MODULE.format(marker=marker, sign=sign))
            git(root, "commit", "--quiet", "--all", "--message", "Fix the limit")

    write(root, {"web/app.py": "from private import keys\n\nkeys.token()\n\n\n" + UNFINISHED})
    for path, marker in project.refused.items():
        path.write_text(path.read_text() + f"{marker}_undefined()\n")
    git(root, "add", "private", "web/app.py")
    add(project.refused, "private/untracked.py")
    add(project.refused, main / ".git/hooks/deploy.py")
    add(project.unshared, repository(project.home / "other") / "other.py")
    for path, marker in (project.refused | project.unshared).items():
        if not path.exists():
            write(
                path.parent, {path.name: MODULE.format(marker=marker, sign="<") + f"{marker}_undefined()\n"}
            )
    return project
