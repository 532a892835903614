"""The client credentials grant, against Authlib."""

from functools import partial

import pytest

from oauth import CLIENT, demands_token, issues_tokens
from run import Run
from stack import Json

# The route's `auth`, and the scopes that the service demands.
CASES: dict[str, tuple[Json, list[str]]] = {
    "oauth": ({"scope": "read write"}, ["write"]),
    "oauth-in-body": ({"scope": "write", "credentials_in_body": True}, ["write"]),
    "oauth-empty-scope": ({"scope": ""}, []),
    "oauth-narrow-scope": ({"scope": "read"}, ["write"]),
    "oauth-wrong-secret": ({}, []),
}


def prepare(run: Run) -> None:
    for name, (auth, scopes) in CASES.items():
        method = "client_secret_post" if "credentials_in_body" in auth else "client_secret_basic"
        token_url = run.backend(partial(issues_tokens, method)).url
        auth = {"kind": "oauth2", "secret": run.stack.put_secret(name, CLIENT), "token_url": token_url, **auth}
        run.add(name, run.backend(partial(demands_token, scopes)), auth=auth)
    run.stack.put_secret("oauth-wrong-secret", {**CLIENT, "client_secret": "outdated"})
    run.cases["oauth-wrong-secret"].mend = lambda: run.stack.put_secret("oauth-wrong-secret", CLIENT)


@pytest.mark.parametrize("name", ["oauth", "oauth-in-body", "oauth-empty-scope"])
def test_the_service_accepts_the_token(run: Run, name: str) -> None:
    run.outcomes[name].assert_delivered()


def test_too_narrow_a_scope_is_kept_with_its_complaint(run: Run) -> None:
    run.outcomes["oauth-narrow-scope"].assert_kept("failed", "requires higher privileges")


def test_a_wrong_secret_makes_no_call_until_it_is_corrected(run: Run) -> None:
    before = run.before_mending["oauth-wrong-secret"]
    before.assert_held_back()
    assert "The client cannot authenticate" in str(before.route_error)
    run.outcomes["oauth-wrong-secret"].assert_delivered()
