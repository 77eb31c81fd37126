"""The person outside, who is asked; and commands inside that wait for them."""

import json
from typing import Any

from harness.world import Session, World, wait_until

Json = dict[str, Any]


class Person:
    """Makes the world one with somebody to ask, and with more patience than any test needs."""

    def __init__(self, world: World) -> None:
        self.world = world
        del world.env["CI"]
        world.policy(approve={"timeout": "1h"})

    def waiting(self) -> list[Json]:
        requests: list[Json] = json.loads(self.world.stint("approve", "--json", check=True).stdout)
        return requests

    def next(self) -> Json:
        return wait_until(self.waiting, "a request")[0]

    def wait_for(self, count: int, shared_by: int = 1) -> None:
        """Until that many requests wait, and the first is shared by that many."""
        wait_until(lambda: len(found := self.waiting()) == count and found[0]["shared_by"] == shared_by)

    def answer(self, *how: str) -> Json:
        """Waits for a request, answers it, and returns it."""
        request = self.next()
        self.world.stint("approve", request["id"], *how, check=True)
        return request

    def answers(self) -> list[tuple[str, str]]:
        return [(each["answer"], each["by"]) for each in self.world.log("approval") if "answer" in each]


class Job:
    """A script that runs in the background of a session."""

    started = 0

    def __init__(self, session: Session, script: str) -> None:
        Job.started += 1
        self.session = session
        self.file = f"/tmp/job-{Job.started}"
        session.sh(f": >{self.file}; (({script}); echo $? >{self.file}.status) >{self.file} 2>&1 &")

    def output(self) -> str:
        return self.session.sh(f"cat {self.file}").stdout

    def expect(self, text: str) -> None:
        wait_until(lambda: text in self.output(), repr(text))

    def status(self) -> int:
        """Waits for its end."""
        return int(
            wait_until(lambda: self.session.sh(f"cat {self.file}.status 2>/dev/null").stdout, "its end")
        )

    def succeeds(self) -> str:
        assert self.status() == 0, self.output()
        return self.output()

    def fails(self) -> str:
        assert self.status() != 0, self.output()
        return self.output()
