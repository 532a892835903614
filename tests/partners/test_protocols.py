"""SOAP, GraphQL and JSON-RPC servers, which say no in the body and not in the status."""

import json

import pytest

from run import Run
from services import BROKEN, TAKEN, graphql, json_rpc, soap


def envelope(number: int | str, encoding: str = "UTF-8") -> bytes:
    return f"""<?xml version="1.0" encoding="{encoding}"?>
        <s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body>
          <record xmlns="urn:visits"><number>{number}</number><site>Växjö</site></record>
        </s:Body></s:Envelope>""".encode(encoding)


def mutation(fields: str) -> bytes:
    return json.dumps({"query": f"mutation {{ {fields} }}"}).encode()


def call(method: str = "record", **params: int) -> bytes:
    return json.dumps({"jsonrpc": "2.0", "id": params.get("number", 0), "method": method, "params": params}).encode()


SUCCESSES = {
    "soap": (soap, envelope(1)),
    "graphql": (graphql, mutation("visit(number: 1)")),
    "rpc": (json_rpc, call(number=1)),
    "rpc-batch": (json_rpc, b"[%s]" % call(number=1)),
}
# The service, the message, the record's state and reason, and how much was applied.
REFUSALS = {
    "soap-client-fault": (soap, envelope(7), "failed", TAKEN, 0),
    "soap-invalid": (soap, envelope("seven"), "failed", "'seven' is not a valid value", 0),
    "soap-server-fault": (soap, envelope(100), "unknown", BROKEN, 0),
    # Strawberry sends a null `data` even when it ran nothing, and so looks like a server that did.
    "graphql-invalid": (graphql, mutation("visits"), "unknown", "Cannot query field 'visits'", 0),
    "graphql-refused": (graphql, mutation("visit(number: 7)"), "unknown", TAKEN, 0),
    "graphql-partial": (graphql, mutation("a: visit(number: 1) b: visit(number: 7)"), "unknown", TAKEN, 1),
    "rpc-malformed": (json_rpc, call(number=1)[:-1], "failed", "Parse error", 0),
    "rpc-invalid": (json_rpc, b'{"jsonrpc": "2.0", "id": 1}', "failed", "Invalid Request", 0),
    "rpc-no-method": (json_rpc, call("erase"), "failed", "Method not found", 0),
    "rpc-bad-params": (json_rpc, call(count=1), "failed", "unexpected keyword argument 'count'", 0),
    "rpc-refused": (json_rpc, call(number=7), "unknown", TAKEN, 0),
    "rpc-exception": (json_rpc, call(number=100), "unknown", BROKEN, 0),
    "rpc-partial": (json_rpc, b"[%s, %s]" % (call(number=1), call(number=7)), "unknown", TAKEN, 1),
}
# The file's encoding, and the route's settings.
ENCODINGS = {
    "utf8": ("UTF-8", {}),
    "latin1": ("ISO-8859-1", {}),
    "latin1-as-text-xml": ("ISO-8859-1", {"content_type": "text/xml"}),
    "latin1-on-a-utf8-route": ("ISO-8859-1", {"content_type": "text/xml; charset=utf-8"}),
    "utf16": ("UTF-16", {}),
}


def prepare(run: Run) -> None:
    for name, (service, body) in SUCCESSES.items():
        run.add(name, run.backend(service), body)
    for name, (service, body, *_) in REFUSALS.items():
        run.add(name, run.backend(service), body)
    for name, (encoding, route) in ENCODINGS.items():
        run.add(name, run.backend(soap), envelope(1, encoding), **route)


@pytest.mark.parametrize("name", SUCCESSES)
def test_a_success_leaves_no_record(run: Run, name: str) -> None:
    run.outcomes[name].assert_delivered()


@pytest.mark.parametrize("name", REFUSALS)
def test_a_refusal_is_kept_with_its_complaint(run: Run, name: str) -> None:
    _, _, state, reason, applied = REFUSALS[name]
    run.outcomes[name].assert_kept(state, reason, applied=applied)


@pytest.mark.parametrize("name", ENCODINGS)
def test_the_server_reads_the_text_that_was_written(run: Run, name: str) -> None:
    run.outcomes[name].assert_delivered()
    assert run.outcomes[name].applied == ["Växjö"]
