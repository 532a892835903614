"""The far end of a case, where calls and their effects are counted."""

import socket
import threading
from collections.abc import Callable
from wsgiref.types import WSGIApplication

from werkzeug import Request
from werkzeug.serving import BaseWSGIServer, make_server

# Given a call, and the list to which it adds whatever it applies.
Service = Callable[[Request, list[str]], WSGIApplication]


class Backend:
    """Holds a port from the outset, and refuses connections to it until it is started."""

    def __init__(self, service: Service) -> None:
        self.calls = 0
        self.applied: list[str] = []
        self._service = service
        self._server: BaseWSGIServer | None = None
        self._socket = socket.socket()
        self._socket.bind(("127.0.0.1", 0))
        self.port: int = self._socket.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"

    def start(self) -> None:
        self._socket.listen()
        application = Request.application(self._answer)
        self._server = make_server("127.0.0.1", self.port, application, threaded=True, fd=self._socket.fileno())
        threading.Thread(target=self._server.serve_forever, args=[0.1], daemon=True).start()

    def stop(self) -> None:
        if self._server:
            self._server.shutdown()
        self._socket.close()

    def _answer(self, request: Request) -> WSGIApplication:
        self.calls += 1
        return self._service(request, self.applied)
