"""Builds the kernel's libraries with the package. All else is in pyproject.toml."""

import sys
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py

KERNEL_PACKAGE = Path("core/llm/backends/cpu")


class BuildWithKernels(build_py):
    def run(self) -> None:
        super().run()
        sys.path.insert(0, str(KERNEL_PACKAGE.resolve()))
        import build

        if self.editable_mode:
            build.build_into(build.SHIPPED, build.own_targets())
        else:  # One wheel serves every system.
            folder = Path(self.build_lib, "caveat", KERNEL_PACKAGE, build.SHIPPED.name)
            build.build_into(folder, list(build.all_targets()))


setup(cmdclass={"build_py": BuildWithKernels})
