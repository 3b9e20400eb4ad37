import pytest

from tests.agents.local_reverb.support import local


@pytest.fixture
def serve():
    """Starts a server of these tables, and gives its client."""
    servers = []

    def start(*tables, reverb=local, **options):
        servers.append(reverb.Server(list(tables), **options))
        return servers[-1].localhost_client()

    start.servers = servers
    yield start
    for server in servers:
        server.stop()
