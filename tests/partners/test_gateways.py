"""A gateway stands between nixie and a backend in trouble, and answers for it."""

import pytest

import behaviours
from backend import Service
from gateways import caddy, haproxy, nginx, varnish
from run import Run

# Under the 2 s within which a 503 counts as prompt, so that only the reply can show the doubt.
IMPATIENT = {
    nginx: "proxy_read_timeout 1s;",
    haproxy: "\n timeout server 1s",
    varnish: "-p first_byte_timeout=1",
    caddy: "{\n transport http {\n response_header_timeout 1s\n }\n }",
}
each_gateway = pytest.mark.parametrize("gateway", [gateway.__name__ for gateway in IMPATIENT])


def prepare(run: Run) -> None:
    for gateway, impatient in IMPATIENT.items():
        troubles: dict[str, tuple[Service, str]] = {
            "down": (behaviours.accepts, ""),
            "crash": (behaviours.crashes, ""),
            "slow": (behaviours.hangs, ""),
            "impatient": (behaviours.hangs, impatient),
            "busy": (behaviours.busy_at_first(), ""),
            "late": (behaviours.gives_up_late, ""),
        }
        # By default HAProxy tries to connect for 3 s before its 503. With health checks, it answers at once.
        if gateway is haproxy:
            troubles["checked-down"] = (behaviours.accepts, "\n default-server check inter 200ms rise 1")
        for trouble, (service, extra) in troubles.items():
            name, down = f"{gateway.__name__}-{trouble}", trouble.endswith("down")
            backend = run.backend(service, up=not down)
            case = run.add(name, backend, url=f"http://{run.gateway(name, gateway, backend, extra)}/visits")
            if down:
                case.mend = backend.start
            if trouble == "slow":
                case.route["timeout"] = "3s"


@pytest.mark.parametrize("gateway", ["nginx", "haproxy", "varnish", "caddy"])
def test_an_outage_that_looks_like_a_crash_is_in_doubt(run: Run, gateway: str) -> None:
    run.outcomes[f"{gateway}-down"].assert_kept("unknown", calls=0)


def test_an_outage_heals_when_the_call_was_promptly_not_passed_on(run: Run) -> None:
    run.before_mending["haproxy-checked-down"].assert_held_back()
    run.outcomes["haproxy-checked-down"].assert_delivered()


@each_gateway
def test_a_crash_after_applying_is_in_doubt(run: Run, gateway: str) -> None:
    run.outcomes[f"{gateway}-crash"].assert_kept("unknown", applied=1)


@each_gateway
def test_a_call_that_outlasts_the_route_is_in_doubt(run: Run, gateway: str) -> None:
    run.outcomes[f"{gateway}-slow"].assert_kept("unknown", applied=1)


@each_gateway
def test_a_call_that_outlasts_the_gateway_is_in_doubt(run: Run, gateway: str) -> None:
    run.outcomes[f"{gateway}-impatient"].assert_kept("unknown", applied=1)


@each_gateway
def test_the_backends_prompt_503_heals(run: Run, gateway: str) -> None:
    run.outcomes[f"{gateway}-busy"].assert_delivered(calls=behaviours.BUSY_CALLS + 1)


@each_gateway
def test_the_backends_late_503_is_in_doubt(run: Run, gateway: str) -> None:
    run.outcomes[f"{gateway}-late"].assert_kept("unknown", applied=1)
