"""Authlib's authorization server with one client, and a service that it guards."""

from dataclasses import dataclass
from typing import Any

import flask
from authlib.integrations.flask_oauth2 import AuthorizationServer, ResourceProtector
from authlib.oauth2.rfc6749 import ClientCredentialsGrant, ClientMixin, TokenMixin
from authlib.oauth2.rfc6750 import BearerTokenValidator
from werkzeug import Request

from behaviours import accepts

# The secret has characters that must be escaped, both in a form and in Basic credentials.
CLIENT = {"client_id": "clinic", "client_secret": "a+b/c:d%41=e"}


class Client(ClientMixin):
    def check_client_secret(self, client_secret: str) -> bool:
        return client_secret == CLIENT["client_secret"]

    def check_endpoint_auth_method(self, method: str, endpoint: str) -> bool:
        return True

    def check_grant_type(self, grant_type: str) -> bool:
        return True

    def get_allowed_scope(self, scope: str | None) -> str | None:
        # OAuth's grammar has no empty scope, and strict servers refuse one. None is a refusal.
        return None if scope == "" else scope or ""


@dataclass
class Token(TokenMixin):
    scope: str | None

    def get_scope(self) -> str | None:
        return self.scope

    def is_expired(self) -> bool:
        return False

    def is_revoked(self) -> bool:
        return False


tokens: dict[str, Token] = {}


class Validator(BearerTokenValidator[Token]):
    def authenticate_token(self, token_string: str) -> Token | None:
        return tokens.get(token_string)


def issues_tokens(method: str, request: Request, applied: list[str]) -> flask.Flask:
    """Takes the client's credentials only by the given method."""

    def save(token: dict[str, Any], request: object) -> None:
        tokens[token["access_token"]] = Token(token.get("scope"))

    application = flask.Flask(__name__)
    server: AuthorizationServer[Client, None] = AuthorizationServer(
        application, {CLIENT["client_id"]: Client()}.get, save
    )
    server.register_grant(type("Grant", (ClientCredentialsGrant,), {"TOKEN_ENDPOINT_AUTH_METHODS": [method]}))
    application.add_url_rule("/", "token", server.create_token_response, methods=["POST"])
    return application


def demands_token(scopes: list[str], request: Request, applied: list[str]) -> flask.Flask:
    protector: ResourceProtector[Token] = ResourceProtector()
    protector.register_token_validator(Validator())
    application = flask.Flask(__name__)
    application.add_url_rule("/", "visits", protector(scopes)(lambda: accepts(request, applied)), methods=["POST"])
    return application
