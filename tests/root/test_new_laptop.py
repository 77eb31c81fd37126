"""With a site's policy in place, a user with no file of their own needs only `stint login`."""

import shutil

from harness import BIN
from harness.keyring import start_keyring
from harness.remote import admit_people, confirm
from harness.service import Service
from standins.forge import Forge
from standins.sign_in import SignInServer


def test_login_is_all_that_it_takes_and_the_sites_ceiling_still_holds(machine, tmp_path):
    world, user = machine.world, machine.user
    with SignInServer(tmp_path) as people, Forge(authority=people.authority) as forge:
        with Service(tmp_path / "service", people.authority) as service:
            wide = {"contents": "write", "issues": "write"}
            service.use_forge(forge, who=admit_people(service, people), permissions=wide)
            service.start()
            machine.policy(
                providers={"github": {"type": "remote", "url": service.url, "host": forge.host}},
                grants=[{"provider": "github", "repos": ["*/*"]}],
                network={
                    "ca_file": forge.ca_file,
                    "connect_to": forge.connect_to | people.connect_to | service.connect_to,
                },
                ceiling={"permissions": {"contents": "write"}},
            )
            repo = world.checkout(forge)
            runtime = world.root / "run"
            runtime.mkdir(0o700)
            for folder in (runtime, world.home):
                shutil.chown(folder, user.pw_uid, user.pw_gid)
            start_keyring(world, runtime, *machine.as_user)
            login = world.spawn(*machine.command(BIN / "stint", "login"))
            assert confirm(world, login, people, "developers-1").returncode == 0
            machine.stint("run", "--", "git", "push", "origin", "HEAD:work", check=True)
            assert repo.ref("work") and not world.policy_file.exists()
            assert forge.tokens[-1].permissions == {"contents": "write", "metadata": "read"}
