"""The HTTP endpoints and the metrics, without Kafka."""

import socket

import pytest

from panewise.errors import InputError, ServiceError
from panewise.worker.http import parse_address, serve
from panewise.worker.metrics import Metrics
from tests.support.http import get, scrape


def test_each_probe_follows_its_own_state_and_the_port_closes_at_the_end():
    state = {"healthy": True, "ready": False}
    with serve("127.0.0.1:0", Metrics(), lambda: state["healthy"], lambda: state["ready"]) as port:
        assert [get(port, path)[0] for path in ("/healthz", "/readyz?verbose", "/")] == [200, 503, 404]
        state.update(healthy=False, ready=True)
        assert [get(port, path)[0] for path in ("/healthz", "/readyz")] == [503, 200]
    assert get(port, "/healthz")[0] is None


def test_a_silent_client_blocks_no_other():
    with serve("127.0.0.1:0", Metrics(), bool, bool) as port, socket.create_connection(("127.0.0.1", port)):
        assert get(port, "/metrics")[0] == 200


def test_a_partition_that_moved_leaves_no_series():
    metrics = Metrics()
    metrics.events.inc(5)
    metrics.lag.labels("orders", 0).set(3)
    metrics.lag.labels("orders", 1).set(40)
    metrics.forget("orders", 1)
    with serve("127.0.0.1:0", metrics, bool, bool) as port:
        samples = scrape(port)
    assert (samples["panewise_events_total"], samples["panewise_lag_records"]) == (5, 3)


def test_it_is_off_unless_asked_for():
    with serve(None, Metrics(), bool, bool) as port:
        assert port is None


@pytest.mark.parametrize("address", ["9464", ":9464", "localhost", "localhost:http", "localhost:65536", ""])
def test_a_bad_address_is_refused(address):
    with pytest.raises(InputError, match="is not HOST:PORT"):
        parse_address(address)


def test_an_ipv6_host_is_written_in_brackets():
    assert parse_address("[::1]:9464") == ("::1", 9464)


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        with pytest.raises(ServiceError, match=f"cannot listen on {address}"), serve(address, Metrics(), bool, bool):
            pass
