"""Each test module adds its cases in `prepare`, and its tests read what became of them."""

import logging
import signal
from collections.abc import Iterator
from contextlib import ExitStack

import pytest

from run import Run
from stack import Stack


@pytest.fixture(scope="session")
def run(request: pytest.FixtureRequest) -> Iterator[Run]:
    # So that the gateways are stopped after `kill` as they are after Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # The servers log every call and refusal, which would bury a failure.
    logging.disable()
    with ExitStack() as cleanup:
        run = Run(Stack(), cleanup)
        modules = [item.module for item in request.session.items if isinstance(item, pytest.Function)]
        for module in dict.fromkeys(modules):
            if hasattr(module, "prepare"):
                module.prepare(run)
        run.play()
        yield run
        assert run.stack.is_idle(), f"Messages are still being retried. The routes' errors: {run.stack.errors()}"
