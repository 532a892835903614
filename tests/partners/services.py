"""A register of visits, in which number 7 is taken, served by each protocol's own library."""

from wsgiref.types import WSGIApplication

import flask
import jsonrpc
import spyne
import strawberry
from jsonrpc.exceptions import JSONRPCDispatchException
from spyne.protocol.soap import Soap11
from spyne.server.wsgi import WsgiApplication
from strawberry.flask.views import GraphQLView
from werkzeug import Request, Response

TAKEN = "Number 7 is taken"
BROKEN = "The register is full"


def soap(request: Request, applied: list[str]) -> WSGIApplication:
    def record(number: int, site: str) -> int:
        if number == 7:
            raise spyne.Fault("Client.Taken", TAKEN)
        if number > 99:
            raise spyne.Fault("Server", BROKEN)
        applied.append(site)
        return number

    method = spyne.srpc(spyne.Integer, spyne.Unicode, _returns=spyne.Integer)(record)
    service = type("Visits", (spyne.Service,), {"record": method})
    application: WSGIApplication = WsgiApplication(
        spyne.Application([service], "urn:visits", in_protocol=Soap11(validator="lxml"), out_protocol=Soap11())
    )
    return application


def graphql(request: Request, applied: list[str]) -> WSGIApplication:
    def record(number: int) -> int | None:
        if number == 7:
            raise ValueError(TAKEN)
        applied.append(str(number))
        return number

    @strawberry.type
    class Query:
        count: int = 0

    @strawberry.type
    class Mutation:
        visit: int | None = strawberry.field(resolver=record)

    application = flask.Flask(__name__)
    application.add_url_rule("/", view_func=GraphQLView.as_view("graphql", schema=strawberry.Schema(Query, Mutation)))
    return application


def json_rpc(request: Request, applied: list[str]) -> WSGIApplication:
    def record(number: int) -> int:
        if number == 7:
            raise JSONRPCDispatchException(1, TAKEN)
        if number > 99:
            raise OverflowError(BROKEN)
        applied.append(str(number))
        return number

    reply = jsonrpc.JSONRPCResponseManager.handle(request.get_data(as_text=True), {"record": record})
    return Response(reply.json, content_type="application/json")
