"""The commands answer at once, because they import the heavy libraries only when they need them."""

import subprocess
import sys


def test_the_trainers_commands_import_no_heavy_library():
    script = (
        "import sys; from caveat.cli import dataset, evaluate, sources, train; "
        "print(sorted({'torch', 'transformers', 'sklearn', 'scipy'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
