"""Gateways with a self-signed certificate, some of which demand one of the client."""

import subprocess
from functools import partial
from pathlib import Path

import pytest

from behaviours import accepts
from case import Case
from gateways import Gateway, caddy, haproxy, nginx
from run import Run


def self_signed(folder: Path, name: str) -> tuple[Path, Path]:
    """As the usual command makes it, which marks it as an authority."""
    certificate, key = folder / f"{name}.pem", folder / f"{name}.pem.key"
    command = f"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN={name} -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    return certificate, key


def prepare(run: Run) -> None:
    server, server_key = self_signed(run.folder("certificates"), "server")
    client, client_key = self_signed(run.folder("certificates"), "client")

    def add(name: str, gateway: Gateway, extra: str) -> Case:
        backend = run.backend(accepts)
        return run.add(name, backend, url=f"https://{run.gateway(name, gateway, backend, extra)}/visits")

    trust = {"ca": server.read_text()}
    nginx_tls = f'ssl_certificate "{server}"; ssl_certificate_key "{server_key}";'
    add("trusted", nginx, nginx_tls).route.update(trust)
    untrusted = add("untrusted", nginx, nginx_tls)
    untrusted.mend = partial(untrusted.route.update, trust)

    as_text = run.stack.put_secret("pem", client.read_text() + client_key.read_text())
    as_json = run.stack.put_secret("json", {"certificate": client.read_text(), "key": client_key.read_text()})
    caddy_demand = f'client_auth {{\n mode require_and_verify\n trusted_ca_cert_file "{client}"\n }}'
    for gateway, extra, secret in [
        (nginx, f'{nginx_tls} ssl_verify_client on; ssl_client_certificate "{client}";', as_text),
        (haproxy, f'ssl crt "{server}" verify required ca-file "{client}"', as_text),
        (caddy, f'\n tls "{server}" "{server_key}" {{\n {caddy_demand}\n }}', as_json),
    ]:
        case = add(f"{gateway.__name__}-mutual", gateway, extra)
        case.route.update(trust)
        case.mend = partial(case.route.update, client_certificate=secret)


def test_a_self_signed_certificate_is_trusted_through_ca(run: Run) -> None:
    run.outcomes["trusted"].assert_delivered()


def test_a_message_waits_until_the_certificate_is_trusted(run: Run) -> None:
    run.before_mending["untrusted"].assert_held_back()
    run.outcomes["untrusted"].assert_delivered()


@pytest.mark.parametrize("gateway", ["nginx", "haproxy", "caddy"])
def test_a_message_waits_until_the_route_has_a_client_certificate(run: Run, gateway: str) -> None:
    run.before_mending[f"{gateway}-mutual"].assert_held_back()
    run.outcomes[f"{gateway}-mutual"].assert_delivered()
