"""A backend that works out each call's signature again, with botocore."""

import hashlib
from functools import partial

import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from werkzeug import Request, Response

from behaviours import accepts
from run import Run

KEYS = {"access_key_id": "test", "secret_access_key": "not/a+real=key"}
SECRETS = {"sigv4": KEYS, "sigv4-session": {**KEYS, "session_token": "not/a+real=token"}}
# Unsorted, and with escapes, which are signed twice over in the path and once in the query.
TARGET = "/visits/a%20b%2Fc?site=V%C3%A4xj%C3%B6&note=1%2B2%203&empty="


def verifies(keys: dict[str, str], request: Request, applied: list[str]) -> Response:
    scheme, _, rest = request.headers["Authorization"].partition(" ")
    claim = dict(part.strip().split("=", 1) for part in rest.split(","))
    headers = {name: request.headers[name] for name in claim["SignedHeaders"].split(";")}
    url = f"http://{request.host}{request.environ['RAW_URI'].partition('?')[0]}"
    call = AWSRequest(request.method, url, headers, request.get_data(), request.args.to_dict())
    call.context["timestamp"] = request.headers["X-Amz-Date"]
    signer = SigV4Auth(Credentials(keys["access_key_id"], keys["secret_access_key"]), "execute-api", "us-east-1")
    canonical = signer.canonical_request(call)
    signature = signer.signature(signer.string_to_sign(call, canonical), call)

    if (scheme, claim["Credential"], claim["Signature"]) != ("AWS4-HMAC-SHA256", signer.scope(call), signature):
        return Response(f"The signature is not that of {canonical!r}", 403)
    # botocore takes a hash in the headers on trust.
    if not canonical.endswith(hashlib.sha256(request.get_data()).hexdigest()):
        return Response("The body is not signed", 403)
    if request.headers.get("X-Amz-Security-Token") != keys.get("session_token"):
        return Response("The session token is wrong", 403)
    return accepts(request, applied)


def prepare(run: Run) -> None:
    for name, keys in SECRETS.items():
        backend = run.backend(partial(verifies, keys))
        secret = run.stack.put_secret(name, keys)
        auth = {"kind": "sigv4", "service": "execute-api", "region": "us-east-1", "secret": secret}
        run.add(name, backend, url=backend.url + TARGET, auth=auth)


@pytest.mark.parametrize("name", SECRETS)
def test_botocore_arrives_at_the_same_signature(run: Run, name: str) -> None:
    run.outcomes[name].assert_delivered()
