import os
import socket

import pytest


@pytest.fixture
def loopback():
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = str(server.getsockname()[1])
    settings = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "GLOO_SOCKET_IFNAME": "lo"}
    return os.environ | settings | {"OMP_NUM_THREADS": "1"}
