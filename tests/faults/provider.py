"""What the provider can do wrong, at each of its routes."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from faults.scene import Scene
from standins.forge import faults
from standins.forge.call import Call
from standins.wire import Response


def after_acting(fault: faults.Fault) -> faults.Fault:
    """The provider does what it was asked, and only its answer goes wrong."""

    def both(call: Call, proceed: faults.Proceed) -> Response:
        proceed(call)
        return fault(call, proceed)

    return both


def cut_short(call: Call, proceed: faults.Proceed) -> Response:
    response = proceed(call)
    assert isinstance(response.body, bytes)
    return Response(response.status, response.body[: len(response.body) // 2], response.headers)


_ANSWERS = {
    "stall": faults.stall(),
    "stall in the body": faults.stall_in_body(),
    "hang up": faults.disconnect(),
    "502": faults.status(502),
    "a portal's page": faults.garbage(201),
    "empty JSON": faults.answer(201, {}),
    "endless JSON": faults.huge(code=201),
}
MISDEEDS: dict[str, faults.Fault] = {
    **_ANSWERS,
    **{f"act, then {name}": after_acting(fault) for name, fault in _ANSWERS.items()},
    "half of the answer": cut_short,
}


@contextlib.contextmanager
def misbehaving(scene: Scene, route: str, misdeed: str, lasting: bool = False) -> Iterator[None]:
    if lasting:
        scene.forge.always(route, MISDEEDS[misdeed])
    else:
        scene.forge.queue(route, MISDEEDS[misdeed])
    try:
        yield
    finally:
        scene.forge.clear_faults()
    assert scene.forge.requests_to(route), f"nothing asked for {route}"
