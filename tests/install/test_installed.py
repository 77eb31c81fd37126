"""Each way to install gives a stint that works. scripts/package.sh made these, and removed their checkout."""

import os
import re
from pathlib import Path

import pytest

from harness.standing import Standing

INSTALLED = Path(__file__).parents[2] / "installed"
DEB = INSTALLED / "stint.deb"
PREFIXES = {"from-git": INSTALLED / "from-git", "deb": INSTALLED / "deb/usr", "bare": INSTALLED / "bare"}
DECOY = "dummy-ambient-token"


@pytest.fixture
def use(monkeypatch, world):
    def choose(name):
        for module in ("manual", "service", "standing", "world"):
            monkeypatch.setattr(f"harness.{module}.BIN", PREFIXES[name] / "bin")
        world.env["PATH"] = f"{PREFIXES[name]}/bin:/usr/bin:/bin"

    return choose


@pytest.mark.parametrize("way", PREFIXES)
def test_the_main_job(world, forge, use, way):
    use(way)
    world.use_forge(forge, deliver=None)
    repo = world.checkout(forge)
    world.env["GITHUB_TOKEN"] = DECOY
    world.write(".ssh/id_ed25519", DECOY)
    work = "git switch -qc agent/fix && git commit -q --allow-empty -m Fix && git push -q origin HEAD"
    done = world.sh(f"env; cat ~/.ssh/id_ed25519; {work}", flags=["--profile", "npm"], check=True)
    assert DECOY not in done.stdout and "agent/fix" in repo.git("branch")
    assert "remote rejected" in world.run("git", "push", "origin", "HEAD:main").stderr
    assert forge.tokens and all(token.revoked for token in forge.tokens)
    assert "in one chain" in world.stint("log", "verify", check=True).stdout


def test_the_packages_helper_serves_plain_git(world, forge, use):
    use("deb")
    world.use_forge(forge)
    repo = forge.add_repo("acme/api")
    with Standing(world, forge) as standing:
        world.stint("init", "git", check=True)
        broker = standing.start()
        standing.git("clone", "-q", repo.url, ".", check=True)
        assert "issued 1 token, revoked 1" in standing.stop(broker).stderr


def test_the_packages_service_lends_a_token(forge, service, use):
    use("deb")
    forge.add_repo("acme/api")
    service.start()
    assert service.process.args[0] == str(PREFIXES["deb"] / "bin/stint")
    assert service.exchange(service.issuer.token()).status == 200 and len(forge.tokens) == 1


@pytest.mark.parametrize("way", PREFIXES)
def test_nothing_refers_to_the_checkout(world, way):
    assert world.outside("grep", "-rlF", "build-install/", PREFIXES[way], "--exclude=*.md").stdout == ""


def test_lintian_passes_the_package(world):
    done = world.outside("lintian", "--fail-on", "error,warning", DEB, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr


def test_what_the_package_holds(world):
    for name in (
        "lib/systemd/user/stint-broker.socket",
        "lib/sysusers.d/stint.conf",
        "share/bash-completion/completions/stint",
        "share/doc/stint/docs/getting-started.md",
        "share/fish/vendor_completions.d/stint.fish",
        "share/man/man1/stint-run.1.gz",
        "share/stint/policy.schema.json",
        "share/zsh/vendor-completions/_stint",
    ):
        assert (PREFIXES["deb"] / name).is_file(), name
    (unit,) = (INSTALLED / "deb").glob("**/systemd/system/stint.service")
    assert "ExecStart=/usr/bin/stint serve" in unit.read_text()
    assert (
        " /usr/bin/stint flags=(unconfined)" in (PREFIXES["deb"] / "share/stint/apparmor-profile").read_text()
    )
    needs = world.outside("dpkg-deb", "--field", DEB, "Depends", check=True).stdout
    assert "libcurl" in needs and not re.search("glib|libpq|libsecret", needs)


def test_a_build_without_the_keyring_says_so(world, use):
    use("bare")
    done = world.stint("key", "list")
    assert (
        done.returncode == 1 and "built without the keyring; build it with -Dkeyring=enabled" in done.stderr
    )


def test_a_build_without_pkcs11_says_so(world, use):
    use("bare")
    world.env["PIN"] = "1234"
    key = "pkcs11:token=a;object=b?module-path=/usr/lib/softhsm/libsofthsm2.so&pin-source=env:PIN"
    world.policy(providers={"identity": {"type": "oidc", "issuer": "https://id.example.test", "key": key}})
    done = world.stint("oidc", "identity", world.root / "site")
    assert done.returncode == 1 and "built without PKCS#11; build it with -Dpkcs11=enabled" in done.stderr


def test_a_build_without_notifications_says_so(world, use):
    world.policy(approve={"notify": True})
    for way in PREFIXES:
        use(way)
        assert ("built without notifications" in world.run("true", check=True).stderr) == (way == "bare")


def export_from_database(world, **env):
    keys = world.write("seal.key", os.urandom(32).hex(), 0o600)
    service = {"listen": "127.0.0.1:0", "domain": "sts.test", "behind_proxy": True}
    world.policy(service={**service, "database": "env:DATABASE", "seal_keys": f"file:{keys}"})
    return world.stint("admin", "export", env={"DATABASE": f"postgresql:///x?host={world.root}", **env})


def test_a_build_without_postgresql_says_so(world, use):
    use("bare")
    done = export_from_database(world)
    assert (
        done.returncode == 1 and "built without PostgreSQL; build it with -Dpostgresql=enabled" in done.stderr
    )


def test_a_library_that_cannot_be_loaded_is_named(world, use):
    use("deb")
    for name in ("libsecret-1.so.0", "libpq.so.5"):
        world.write(f"broken/{name}", "")
    env = {"LD_LIBRARY_PATH": str(world.home / "broken")}
    assert "cannot load libsecret-1.so.0; install libsecret" in world.stint("key", "list", env=env).stderr
    assert "cannot load libpq.so.5; install libpq5" in export_from_database(world, **env).stderr


def test_missing_libraries_stop_the_build_only_for_a_feature_that_is_asked_for(world):
    hidden = '*" libsecret-1 "* | *" p11-kit-1 "* | *" libpq "* | *" gio-2.0 "*'
    finder = f'#!/bin/sh\ncase " $* " in {hidden}) exit 1 ;; esac\nexec pkg-config "$@"\n'
    env = {"PKG_CONFIG": str(world.write("pkg-config", finder, 0o755))}
    setup = ["meson", "setup", world.root / "build", INSTALLED.parent / "source"]
    summary = world.outside(*setup, env=env, check=True).stdout
    for feature in ("keyring", "pkcs11", "postgresql", "notifications"):
        assert re.search(rf"{feature} *: NO", summary), summary
    done = world.outside(*setup, "--reconfigure", "-Dkeyring=enabled", env=env)
    assert done.returncode != 0 and '"libsecret-1" not found' in done.stdout
