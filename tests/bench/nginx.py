"""nginx on loopback, with one worker and no access log."""

import shutil
import socket
import subprocess
from dataclasses import dataclass
from pathlib import Path

from harness import World, wait_until

SETTINGS = """
daemon off; master_process off; worker_processes 1; pid nginx.pid; error_log stderr;
events {{}}
http {{
  access_log off; keepalive_requests 100000000;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  server {{
    listen 127.0.0.1:{tls_port} ssl; listen 127.0.0.1:{plain_port};
    ssl_certificate {certificate}; ssl_certificate_key {key}; ssl_protocols TLSv1.3;
    location / {{ {location} }}
  }}
}}
"""


@dataclass(frozen=True)
class Nginx:
    pid: int
    tls_port: int
    plain_port: int


def start(world: World, certificate: Path, key: Path, location: str) -> Nginx:
    """`location` is the directives that answer every request."""
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
        ports = {"tls_port": one.getsockname()[1], "plain_port": other.getsockname()[1]}
    settings = SETTINGS.format(certificate=certificate, key=key, location=location, **ports)
    file = world.write("nginx/nginx.conf", settings)
    program = shutil.which("nginx", path=f"{world.env['PATH']}:/usr/sbin") or "nginx"
    process = world.spawn(program, "-e", "stderr", "-p", file.parent, "-c", file, stdin=subprocess.DEVNULL)
    wait_until(lambda: file.with_name("nginx.pid").exists(), "nginx to listen")
    return Nginx(process.pid, **ports)
