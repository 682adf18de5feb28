import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support.shelves import write_shelves

OUTPUT = Path(__file__).with_name("output")


@pytest.fixture(scope="session")
def tools():
    if "CAVEAT_EDITORS" not in os.environ:
        pytest.skip("tests/editors/run installs the editors")
    OUTPUT.mkdir(exist_ok=True)
    return Path(os.environ["CAVEAT_EDITORS"])


@pytest.fixture
def project(tmp_path):
    folder = write_shelves(tmp_path / "warehouse")
    shutil.copy(Path(__file__).parents[2] / "examples" / "inventory.py", folder)
    commit = "-c user.name=Test -c user.email=test@example.org -c commit.gpgsign=false commit -qm Begin"
    for command in ("init -q", "add .", commit):
        subprocess.run(["git", *command.split()], cwd=folder, check=True)
    (folder / "paths.py").write_text(
        "import os\n\n\ndef locate(root, name):\n    return os.path.joinpath(root, name)\n"
    )
    return folder
