import os
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def kernels(tcemu):
    """What `conform --list` says. Nothing in this folder can be tested without CUDA."""
    listed = tcemu.json("conform --list")
    if not listed["compiler"]:
        pytest.skip("tcemu was built without CUDA")
    return listed["kernels"]


@pytest.fixture
def tool(root):
    """A path within the packages that tools/check takes from conda-forge."""

    def find(path):
        found = Path(os.environ.get("TCEMU_CUDA_TOOLS", root / "build" / "cuda-tools")) / path
        if not found.exists():
            pytest.skip(f"{found} is missing: tools/check installs it with micromamba")
        return found

    return find
