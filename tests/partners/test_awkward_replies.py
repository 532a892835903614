"""Clear refusals that come early or compressed."""

from urllib.request import urlopen

from behaviours import accepts, refuses_in_gzip
from gateways import caddy, nginx
from run import Run
from services import json_rpc

UNKNOWN_METHOD = b'{"jsonrpc": "2.0", "id": 1, "method": "erase"}'


def prepare(run: Run) -> None:
    backend = run.backend(accepts)
    host = run.gateway("too-large", nginx, backend, "client_max_body_size 1k;")
    run.add("too-large", backend, b"x" * 900_000, url=f"http://{host}")

    run.add("backend-gzip", run.backend(refuses_in_gzip))

    backend = run.backend(json_rpc)
    always_gzip = "\n request_header Accept-Encoding gzip\n encode gzip {\n minimum_length 1\n }"
    host = run.gateway("gateway-gzip", caddy, backend, always_gzip)
    run.add("gateway-gzip", backend, UNKNOWN_METHOD, url=f"http://{host}")


def test_a_413_before_the_body_is_read_is_a_refusal(run: Run) -> None:
    outcome = run.outcomes["too-large"]
    outcome.assert_kept("failed", calls=0)
    assert outcome.record and outcome.record["status"] == 413


def test_a_refusal_that_the_backend_compresses_is_read(run: Run) -> None:
    run.outcomes["backend-gzip"].assert_kept("failed", "Number 7 is taken")


def test_a_refusal_in_a_200_that_the_gateway_compresses_is_read(run: Run) -> None:
    run.outcomes["gateway-gzip"].assert_kept("failed", "Method not found")
    # urllib asks for `identity` too. Were Caddy to obey, the check above would prove nothing.
    with urlopen(run.cases["gateway-gzip"].route["url"], UNKNOWN_METHOD, timeout=10) as reply:
        assert reply.headers["Content-Encoding"] == "gzip"
