"""Each limit refuses in a process that has too little memory and time to read what is over it."""

import resource
import subprocess
import sys

import pytest

from support.editor import environment

MEMORY, SECONDS = 500_000_000, 20  # of the processor's time, so that a busy machine changes nothing


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the cap")
@pytest.mark.parametrize(
    ("command", "content", "cause"),
    [
        ("check a.py", None, "over 5 MB"),
        ("complete a.py", None, "over 5 MB"),
        ("label a.py a.py", None, "over 5 MB"),
        ("check --diff a.py", None, "over 20 MB"),
        ("check .", b"a = 1\n" + b"[" * 4_000_000, "line 2 is over 10,000 characters"),
        ("complete a.py", b"x" * 10_001, "line 1 is over 10,000 characters"),
        ("check a.py", b"\x7fELF\0\0\0\1" * 100_000, "it is binary"),
        ("check /dev/zero", b"", "neither a file nor a folder"),
        ("label a.py a.py", b"a\n" * 2_000_000, "over 20,000 lines"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusal(tmp_path, command, content, cause):
    with (tmp_path / "a.py").open("wb") as file:
        file.truncate(10 * MEMORY) if content is None else file.write(content)
    done = subprocess.run(
        [sys.executable, "-m", "caveat.cli", *command.split()],
        cwd=tmp_path,
        env=environment(OMP_NUM_THREADS=1),
        preexec_fn=capped,
        capture_output=True,
        text=True,
        check=False,
    )
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1), done.stderr
    assert cause in done.stderr
