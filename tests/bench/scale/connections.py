"""1,000 connections that are open at once, with 3 requests on each. The figures are the server's alone."""

import resource
from urllib.parse import urlencode

from bench.scale.growth import Growth
from harness import World
from harness.processes import descendants_named
from harness.service import FORM, Service, exchange_form
from standins.forge import Forge
from standins.web import Web

CONNECTIONS = 1000
REQUESTS = 3
CLIENT = f"""
import http.client, os, resource, ssl, sys
resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
way, count = sys.argv[1], int(sys.argv[2])
tls = ssl.create_default_context()
path = "/api/v3/repos/acme/api" if way == "judged" else "/zeros/16384"
held = [
    http.client.HTTPSConnection("forge.test", context=tls) if way == "judged"
    else http.client.HTTPConnection("web.test", 8080)
    for _ in range(count)
]
for connection in held * {REQUESTS}:
    connection.request("GET", path, headers={{"User-Agent": "bench"}})
    reply = connection.getresponse()
    assert reply.status == 200 and not reply.will_close, reply.read()
    reply.read()
"""


def measure_gateway(growth: Growth, world: World, name: str, way: str, count: int) -> None:
    session = world.session()
    # This starts the gateway, and mints.
    session.sh(f"python3 client.py {way} 1", check=True)
    (gateway,) = descendants_named(session.process.pid, "stint-gateway")
    with growth.server(name, gateway):
        session.sh(f"python3 client.py {way} {count}", check=True)
    session.end()


def measure_service(growth: Growth, service: Service, count: int) -> None:
    service.start()
    assert service.process
    token = service.issuer.token()
    service.exchange(token)
    with growth.server("the service", service.process.pid):
        held = [service.connect() for _ in range(count)]
        for connection in held * REQUESTS:
            connection.request("POST", "/v1/token", urlencode(exchange_form(token)), {"Content-Type": FORM})
            reply = connection.getresponse()
            if not reply.read() or reply.status != 200:
                raise RuntimeError(f"an exchange gave {reply.status}")
    for connection in held:
        connection.close()
    service.stop()


def run(world: World, forge: Forge) -> None:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    world.use_forge(forge, deliver=None)
    world.checkout(forge)
    world.write(world.workspace / "client.py", CLIENT)
    growth = Growth(CONNECTIONS, "connections")
    with Web() as web, Service(world.root / "service", forge.authority) as service:
        routes = {**forge.connect_to, "web.test:8080": web.address}
        world.policy(network={"allow": ["web.test:8080"], "connect_to": routes})
        service.use_forge(forge)
        service.settings(limits={"requests": 10**9}, request_timeout="2m")
        for size in growth.sizes:
            measure_gateway(growth, world, "the gateway, tunnels", "tunnel", size)
            measure_gateway(growth, world, "the gateway, calls that it judges", "judged", size)
            measure_service(growth, service, size)
    growth.print()
