import shutil
import tempfile
from pathlib import Path

import pytest

from harness import World
from harness.machine import Machine


@pytest.fixture
def machine():
    """With a world of its own, since the user cannot reach pytest's folders."""
    root = Path(tempfile.mkdtemp(prefix="stint-machine-"))
    root.chmod(0o755)
    world = World(root)
    yield Machine(world)
    world.close()
    # The log's upkeep may outlive a broker for a moment.
    shutil.rmtree(root, ignore_errors=True)
