"""Real gateways, at their defaults but for `extra`. Each writes its config to a folder and returns its command."""

from collections.abc import Callable
from pathlib import Path

Gateway = Callable[[Path, int, int, str], list[str]]


def nginx(folder: Path, port: int, backend: int, extra: str) -> list[str]:
    temporary = " ".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(f"""
        daemon off;
        # Under root, workers would run as a user who cannot reach this folder.
        master_process off;
        pid nginx.pid;
        error_log stderr info;
        events {{}}
        http {{
            access_log access.log;
            {temporary}
            server {{
                listen 127.0.0.1:{port} {"ssl" if "ssl_certificate" in extra else ""};
                {extra}
                location / {{ proxy_pass http://127.0.0.1:{backend}; }}
            }}
        }}
    """)
    return ["nginx", "-p", str(folder), "-c", "nginx.conf", "-e", "stderr"]


def haproxy(folder: Path, port: int, backend: int, extra: str) -> list[str]:
    (folder / "haproxy.cfg").write_text(f"""
        global
            maxconn 100
        listen gateway
            mode http
            log stderr format raw daemon
            option httplog
            timeout connect 5s
            timeout client 50s
            timeout server 50s
            # Last in its line, so that `extra` can add to it.
            bind 127.0.0.1:{port} {extra}
            server backend 127.0.0.1:{backend}\n""")
    return ["haproxy", "-db", "-f", "haproxy.cfg"]


def varnish(folder: Path, port: int, backend: int, extra: str) -> list[str]:
    # The default log would fill 80 MB of disk for each case.
    options = f"-F -j none -T none -p vsl_space=1M -a 127.0.0.1:{port} -b 127.0.0.1:{backend} {extra}"
    return ["varnishd", "-n", str(folder / "varnish"), *options.split()]


def caddy(folder: Path, port: int, backend: int, extra: str) -> list[str]:
    (folder / "Caddyfile").write_text(f"""
        {{
            admin off
            auto_https off
            persist_config off
            storage file_system storage
            servers {{
                protocols h1 h2
                # A client that calls an IP address sends no server name.
                strict_sni_host insecure_off
            }}
        }}
        :{port} {{
            bind 127.0.0.1
            # Last in its line, so that `extra` can add to it.
            reverse_proxy 127.0.0.1:{backend} {extra}
        }}\n""")
    return ["caddy", "run", "--config", "Caddyfile"]
