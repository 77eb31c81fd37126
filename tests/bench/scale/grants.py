"""A policy of 10,000 grants, of which the last applies. Every tenth has an AWS role of its own."""

from typing import Any

from bench.scale.growth import STINT, Growth, usage_of
from harness import World
from harness.service import Service
from standins.forge import Forge

GRANTS = 10_000
EXCHANGES = 50
BORROW = r"printf 'protocol=https\nhost=forge.test\npath=acme/api\n\n' | git-credential-stint get"


def put_in_front(world: World, count: int, last: dict[str, Any]) -> None:
    roles, grants = {}, []
    for number in range(count - 1):
        grant: dict[str, Any] = {**last, "repos": [f"acme/service{number}", f"team{number}/*"]}
        if "who" in last:
            grant["who"] = {**last["who"], "subject": f"repo:acme/service{number}:*"}
        if number % 10 == 0:
            role = f"role{number}"
            arn = f"arn:aws:iam::123456789012:role/{role}"
            roles[role] = {"type": "aws", "role_arn": arn, "region": "eu-west-1", "source": "env"}
            grant = {"provider": role, **{key: grant[key] for key in ("repos", "who") if key in grant}}
        grants.append(grant)
    world.policy(providers=roles, grants=[*grants, last])


def exchange(service: Service, tokens: list[str], resource: str, status: int) -> None:
    for token in tokens:
        reply = service.exchange(token, resource=f"https://forge.test/{resource}")
        if reply.status != status:
            raise RuntimeError(f"{resource} gave {reply}")


def measure_service(growth: Growth, service: Service) -> None:
    # Each caller is a new one, so that no decision is remembered.
    tokens = [service.issuer.token(run_id=str(number)) for number in range(EXCHANGES)]
    service.start()
    assert service.process
    with growth.server("the service, a reload", service.process.pid):
        service.reload()
    with growth.server(f"the service, {EXCHANGES} exchanges", service.process.pid):
        exchange(service, tokens, "acme/api", 200)
    with growth.server("the service, 3 refusals that each grant is explained for", service.process.pid):
        exchange(service, tokens[:3], "other/api", 400)
    service.stop()


def run(world: World, forge: Forge) -> None:
    world.use_forge(forge)
    world.checkout(forge)
    keys = {"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy"}
    growth = Growth(GRANTS, "grants")
    for size in growth.sizes:
        put_in_front(world, size, {"provider": "github", "repos": ["acme/api"], "deliver": "token"})
        growth.add("a run that borrows", usage_of(world, STINT, "run", "--", "sh", "-c", BORROW, rounds=5))
        growth.add("stint explain", usage_of(world, STINT, "explain", rounds=5))
        with Service(world.root / f"service{size}", forge.authority) as service:
            service.world.env.update(keys)
            service.use_forge(forge)
            service.settings(limits=dict.fromkeys(["mints", "app_mints"], 10**9))
            put_in_front(service.world, size, service.grant())
            measure_service(growth, service)
    growth.print()
