"""A worker's `/metrics`, `/healthz` and `/readyz`."""

import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

from prometheus_client.exposition import choose_encoder

from panewise.errors import InputError, ServiceError
from panewise.worker.metrics import Metrics

Probe = Callable[[], bool]


def parse_address(address: str) -> tuple[str, int]:
    """Split HOST:PORT. The host must be given, so that nobody listens on every interface by accident."""
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 65536):
        raise InputError(f"--http {address!r} is not HOST:PORT: try 127.0.0.1:9464, or 0.0.0.0:9464 in a container")
    return host.strip("[]"), int(port)


@contextmanager
def serve(address: str | None, metrics: Metrics, healthy: Probe, ready: Probe) -> Iterator[int | None]:
    """Answer requests on other threads while the block runs, and yield the port. With no address, do nothing."""
    if address is None:
        yield None
        return
    try:
        server = _Server(parse_address(address), metrics, {"/healthz": healthy, "/readyz": ready})
    except OSError as error:
        raise ServiceError(f"cannot listen on {address}: {error.strerror}; choose another --http address") from None
    with server:
        threading.Thread(target=server.serve_forever, args=(0.1,), name="http", daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


class _Server(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True

    def __init__(self, address: tuple[str, int], metrics: Metrics, probes: dict[str, Probe]) -> None:
        self.address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        self.metrics = metrics
        self.probes = probes
        super().__init__(address, _Handler)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        if path == "/metrics":
            encode, content_type = choose_encoder(self.headers.get("Accept", ""))
            self._answer(HTTPStatus.OK, encode(self.server.metrics.registry), content_type)
        elif path not in self.server.probes:
            self._answer(HTTPStatus.NOT_FOUND, b"try /metrics, /healthz or /readyz\n")
        elif self.server.probes[path]():
            self._answer(HTTPStatus.OK, b"yes\n")
        else:
            self._answer(HTTPStatus.SERVICE_UNAVAILABLE, b"no\n")

    def log_message(self, format: str, *args: object) -> None:
        """Keep scrapes and probes out of the log."""

    def _answer(self, status: HTTPStatus, body: bytes, content_type: str = "text/plain") -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
