"""Make git repositories and their files."""

import subprocess

_IDENTITY = "-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"


def git(folder, *arguments):
    command = ["git", *_IDENTITY, "-C", str(folder), *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True).stdout


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return folder


def commit(folder, message="Begin"):
    """Everything, also what git ignores."""
    git(folder, "add", "--all", "--force")
    git(folder, "commit", "--quiet", "--message", message)


def repository(folder, files=()):
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init", "--quiet")
    return write(folder, dict(files))


def snapshot(folder):
    """It changes with any write below the folder."""
    return {path: (path.lstat().st_mtime_ns, path.lstat().st_size) for path in folder.rglob("*")}
