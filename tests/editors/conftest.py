import os
import shutil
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
    return folder
