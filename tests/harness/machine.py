"""For root: a machine with an /etc of the test's own, and an unprivileged user who lives in the world."""

import json
import os
import pwd
from typing import Any

from harness.world import BIN, Run, Word, World


class Machine:
    """Its /etc is an overlay, which each command mounts in a mount namespace of its own."""

    def __init__(self, world: World) -> None:
        self.world = world
        self.user = pwd.getpwnam(os.environ["STINT_TEST_USER"])
        self.as_user = [
            "setpriv",
            f"--reuid={self.user.pw_uid}",
            f"--regid={self.user.pw_gid}",
            "--clear-groups",
        ]
        layers = f"lowerdir=/etc,upperdir={world.root}/upper,workdir={world.root}/work"
        mount = f'mount -t overlay -o {layers} none /etc && exec "$@"'
        self.with_etc = ["unshare", "--mount", "sh", "-c", mount, "-"]
        self.policy_file = world.root / "upper/stint/policy.yaml"
        for folder in ("upper", "work"):
            (world.root / folder).mkdir()

    def policy(self, **sections: Any) -> None:
        """Replaces /etc/stint/policy.yaml."""
        self.world.write(self.policy_file, json.dumps({"version": 1, **sections}, default=str))

    def command(self, *argv: Word) -> list[Word]:
        """The words that run it as the user, to whom the home now belongs."""
        owner = f"{self.user.pw_uid}:{self.user.pw_gid}"
        self.world.outside("chown", "-R", owner, self.world.home, check=True)
        return [*self.with_etc, *self.as_user, *argv]

    def outside(self, *argv: Word, **options: Any) -> Run:
        return self.world.outside(*self.command(*argv), **options)

    def stint(self, *args: Word, **options: Any) -> Run:
        return self.outside(BIN / "stint", *args, **options)
