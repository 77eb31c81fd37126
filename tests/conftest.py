import shutil
import signal
import tempfile
import threading
from pathlib import Path

import pytest

from harness import World
from harness.keyring import start_keyring
from harness.person import Person
from harness.service import Service
from harness.store import Site
from harness.terminal import Pane
from harness.world import PATIENCE_S
from standins.cloud import Clouds
from standins.cloud.fixtures import Lending
from standins.forge import Forge
from standins.web import Web


@pytest.fixture(autouse=True)
def deadline():
    """A test that hangs in a read fails there, and does not hold up its round for ever."""
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGALRM, lambda *_: pytest.fail("the test hangs"))
        signal.alarm(5 * PATIENCE_S)
    yield
    signal.alarm(0)


@pytest.fixture
def tmp_path(tmp_path):
    """It is removed at once, which is far cheaper than after its files have reached the disk."""
    yield tmp_path
    shutil.rmtree(tmp_path, ignore_errors=True)


@pytest.fixture
def world(tmp_path):
    """A throwaway home, with an empty workspace and no policy."""
    made = World(tmp_path)
    yield made
    made.close()


@pytest.fixture
def forge():
    with Forge() as running:
        yield running


@pytest.fixture
def repo(world, forge):
    """The workspace is a clone of acme/api, and the policy lends tokens for it."""
    world.use_forge(forge)
    return world.checkout(forge)


@pytest.fixture
def clouds():
    with Clouds() as running:
        yield running


@pytest.fixture
def lending(world, clouds):
    """The workspace is for acme/api, and the policy leads every cloud's name to the stand-ins."""
    return Lending(world, clouds)


@pytest.fixture
def service(tmp_path, forge):
    """`stint serve` with the forge's App and a grant for acme/*, yet to be started."""
    with Service(tmp_path / "service", forge.authority) as made:
        made.use_forge(forge)
        yield made


@pytest.fixture
def site(tmp_path, forge):
    """The same with two repositories and an operator, and short ways to borrow and to operate."""
    with Site(tmp_path / "service", forge) as made:
        yield made


@pytest.fixture
def web():
    with Web() as running:
        yield running


@pytest.fixture
def person(world):
    """Somebody outside, whom runs can ask."""
    return Person(world)


@pytest.fixture
def pane(world):
    with Pane(world) as made:
        yield made


@pytest.fixture
def keyring(world, tmp_path_factory):
    return start_keyring(world, tmp_path_factory.mktemp("bus"))


@pytest.fixture
def short_folder():
    """Its path is short enough for a socket's address."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)
