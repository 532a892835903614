"""Plain services, each with one habit."""

import gzip
import itertools
import socket
import time

from werkzeug import Request, Response

from backend import Service

# More than the immediate retries, so that the message also waits in its queue.
BUSY_CALLS = 5


def accepts(request: Request, applied: list[str]) -> Response:
    applied.append(request.get_data(as_text=True))
    return Response("OK")


def crashes(request: Request, applied: list[str]) -> Response:
    response = accepts(request, applied)
    request.environ["werkzeug.socket"].shutdown(socket.SHUT_RDWR)
    return response


def hangs(request: Request, applied: list[str]) -> Response:
    response = accepts(request, applied)
    # Returns when the caller hangs up.
    request.environ["werkzeug.socket"].recv(1)
    return response


def gives_up_late(request: Request, applied: list[str]) -> Response:
    """As a framework's timeout handler does, while the work goes on."""
    accepts(request, applied)
    time.sleep(2.5)
    return Response("Timed out", 503)


def busy_at_first() -> Service:
    calls = itertools.count()

    def service(request: Request, applied: list[str]) -> Response:
        return Response("Busy", 503) if next(calls) < BUSY_CALLS else accepts(request, applied)

    return service


def refuses_in_gzip(request: Request, applied: list[str]) -> Response:
    body = gzip.compress(b'{"message": "Number 7 is taken"}')
    return Response(body, 422, {"Content-Encoding": "gzip"}, content_type="application/json")
