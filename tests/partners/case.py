"""One message on a route of its own, and what became of it."""

from collections.abc import Callable
from dataclasses import dataclass

from backend import Backend
from stack import Json


@dataclass
class Outcome:
    calls: int
    applied: list[str]
    record: Json | None
    route_error: str | None

    def assert_delivered(self, *, calls: int = 1) -> None:
        assert (self.record, self.calls, len(self.applied)) == (None, calls, 1), self

    def assert_kept(self, state: str, reason: str = "", *, calls: int = 1, applied: int = 0) -> None:
        assert self.record, f"There is no record: {self}"
        assert (self.record["state"], self.calls, len(self.applied)) == (state, calls, applied), self
        assert self.record["doubtful"] == (state == "unknown"), self
        assert reason in self.record["reason"], self
        assert not any(markup in self.record["reason"] for markup in ("</", '{"')), self

    def assert_held_back(self) -> None:
        assert self.route_error, f"The route shows no error: {self}"
        assert (self.record, self.calls) == (None, 0), self


@dataclass
class Case:
    backend: Backend
    route: Json
    body: bytes
    # Ends the case's trouble, once the message has met it. It may change `route`.
    mend: Callable[[], object] | None = None
