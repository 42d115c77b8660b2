import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from federating import order_of

from qsd_flower.federation.link import Line, call_back
from qsd_flower.federation.order import Notice


def test_the_order_goes_to_the_one_caller_with_the_token_and_not_into_the_run_config():
    line, order = Line(), order_of("problem.priors=[0.31,0.69]")
    assert line.run_config.keys() == {"port", "token"}

    def server():
        with pytest.raises((EOFError, OSError)):
            call_back(line.run_config | {"token": "guess"})
        received, emit = call_back(line.run_config)
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", line.run_config["port"]))
        emit(Notice(str(received.world.population.priors)))

    with ThreadPoolExecutor() as pool:
        serving = pool.submit(server)
        assert list(line.events(order, lambda: not serving.done())) == [Notice("[0.31, 0.69]")]
        serving.result()
