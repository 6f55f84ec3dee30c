import os
from pathlib import Path

import pytest


@pytest.fixture
def recordings(root):
    """Finds a folder of GPU recordings, which are not part of the repository."""

    def find(name):
        folder = Path(os.environ.get("TCEMU_RECORDINGS", root.parent / "shared")) / name
        if not folder.is_dir():
            pytest.skip(f"there are no recordings in {folder}")
        return folder

    return find
