"""Sets up every case, then sends them all together, so that their waits overlap."""

import random
import shutil
import socket
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from backend import Backend, Service
from case import Case, Outcome
from gateways import Gateway
from stack import Stack

SETTINGS = {"timeout": "10s", "retries": {"first_delay": "1s", "max_delay": "2s"}}


class Run:
    def __init__(self, stack: Stack, cleanup: ExitStack) -> None:
        self.stack = stack
        self.cases: dict[str, Case] = {}
        self.before_mending: dict[str, Outcome] = {}
        self.outcomes: dict[str, Outcome] = {}
        self._cleanup = cleanup
        # Below the range that the system hands to outgoing connections, so none takes a port before its gateway does.
        self._ports = (port for port in random.sample(range(20000, 30000), 1000) if not is_listening(port))
        shutil.rmtree(stack.folder / "cases", ignore_errors=True)

    def folder(self, name: str) -> Path:
        folder = self.stack.folder / "cases" / name
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def backend(self, service: Service, *, up: bool = True) -> Backend:
        backend = Backend(service)
        self._cleanup.callback(backend.stop)
        if up:
            backend.start()
        return backend

    def gateway(self, name: str, gateway: Gateway, backend: Backend, extra: str = "") -> str:
        """Starts a gateway before the backend, and returns its host and port."""
        folder, port = self.folder(name), next(self._ports)
        command = gateway(folder, port, backend.port, extra)
        log = folder / "gateway.log"
        with log.open("w") as output:
            process = subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        self._cleanup.callback(process.wait)
        self._cleanup.callback(process.terminate)
        if not wait_until(lambda: process.poll() is not None or is_listening(port)) or process.poll() is not None:
            raise RuntimeError(f"{command[0]} did not start for {name}:\n{log.read_text()}")
        return f"127.0.0.1:{port}"

    def add(self, name: str, backend: Backend, body: bytes = b'{"number": 7}', **route: Any) -> Case:
        self.cases[name] = Case(backend, {"types": [name], "url": backend.url, **SETTINGS, **route}, body)
        return self.cases[name]

    def play(self) -> None:
        """A wait that runs out is left for the tests to report, since they can say which case was at fault."""
        self._apply()
        for name, case in self.cases.items():
            file = self.folder(name) / "message"
            file.write_bytes(case.body)
            self.stack.send(name, file)

        mends = {name: case.mend for name, case in self.cases.items() if case.mend}
        wait_until(lambda: mends.keys() <= self.stack.errors().keys() | self.stack.records().keys(), every=0.5)
        self.before_mending = self._observe()
        for mend in mends.values():
            mend()
        self._apply()

        # With the queues empty, nothing is left that could make another call.
        wait_until(self.stack.is_idle, every=0.5)
        self.outcomes = self._observe()

    def _apply(self) -> None:
        self.stack.apply({name: case.route for name, case in self.cases.items()})

    def _observe(self) -> dict[str, Outcome]:
        records, errors = self.stack.records(), self.stack.errors()
        return {
            name: Outcome(case.backend.calls, list(case.backend.applied), records.get(name), errors.get(name))
            for name, case in self.cases.items()
        }


def wait_until(condition: Callable[[], bool], every: float = 0.05) -> bool:
    deadline = time.monotonic() + 90
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(every)
    return True


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
