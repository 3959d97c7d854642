import pytest

from proof.torches import Torches


@pytest.fixture(scope="session")
def torches():
    servers = Torches()
    yield servers
    servers.close()
