"""Real builds inside, against a local registry, with no flag and no rule for it."""

import json

import pytest

from standins.pki import Authority
from standins.registry import URL, Registry

SECRET = "dummy-2c8be017"


@pytest.fixture
def registry(world):
    authority = Authority()
    with Registry(authority) as running:
        world.policy(
            network={"connect_to": running.connect_to, "ca_file": world.write("ca.pem", authority.pem)}
        )
        yield running
    assert SECRET not in str([dict(request.headers) for request in running.requests])


def project(world, files):
    for name, text in files.items():
        world.write(world.workspace / name, text)


@pytest.mark.plain_only
def test_npm_installs_runs_scripts_audits_and_keeps_its_cache(world, registry):
    world.write(
        ".npmrc", f"registry={URL}/npm/\n//registry.test/npm/:_authToken={SECRET}\nupdate-notifier=false\n"
    )
    project(
        world,
        {"package.json": json.dumps({"name": "app", "scripts": {"test": "node -p 'require(\"greet\")'"}})},
    )
    world.run("npm", "install", "greet", check=True)
    assert (world.workspace / "node_modules/greet/built").exists()
    assert "found 0 vulnerabilities" in world.run("npm", "audit", check=True).stdout

    registry.requests.clear()
    world.run("npm", "ci", "--offline", "--no-audit", check=True)
    assert world.run("npm", "--silent", "test").stdout == "hello\n" and registry.requests == []


@pytest.mark.plain_only
def test_pip_installs_into_a_virtual_environment_and_builds_a_wheel(world, registry):
    world.write(
        ".config/pip/pip.conf",
        f"[global]\nindex-url = https://me:{SECRET}@registry.test/pip\n" "disable-pip-version-check = true\n",
    )
    project(
        world, {"setup.py": "import setuptools; setuptools.setup(name='app', version='1', py_modules=[])"}
    )
    done = world.sh(
        "python3 -m venv --system-site-packages --without-pip .venv && . .venv/bin/activate && "
        "python -m pip -q install greet && python -m pip -q wheel --no-build-isolation . && "
        "python -c 'import greet; print(greet.WORD)'",
        flags=["--profile", "pypi"],
        check=True,
    )
    assert done.stdout == "hello\n" and list(world.workspace.glob("app-1-*.whl"))


@pytest.mark.plain_only
def test_cargo_fetches_builds_and_runs(world, registry):
    world.write(
        ".cargo/config.toml",
        f'[source.crates-io]\nreplace-with = "corp"\n[source.corp]\nregistry = "sparse+{URL}/cargo/"\n',
    )
    world.write(".cargo/credentials.toml", f'[registry]\ntoken = "{SECRET}"\n')
    project(
        world,
        {
            "Cargo.toml": '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n'
            '[dependencies]\ngreet = "1"\n',
            "src/main.rs": 'fn main() { println!("{}", greet::WORD); }',
        },
    )
    # Debian 12's cargo has sparse registries only as an unstable feature.
    world.policy(sandbox={"set_env": {"RUSTC_BOOTSTRAP": "1", "CARGO_UNSTABLE_SPARSE_REGISTRY": "true"}})
    assert world.run("cargo", "run", "--quiet", check=True).stdout == "hello\n"


@pytest.mark.plain_only
def test_meson_builds_and_tests_against_a_system_library(world):
    project(
        world,
        {
            "meson.build": "project('app', 'c')\n"
            "test('t', executable('app', 'app.c', dependencies: dependency('zlib')))",
            "app.c": "#include <zlib.h>\nint main(void) { return !zlibVersion(); }",
        },
    )
    assert "Ok:" in world.sh("meson setup build && meson test -C build", check=True).stdout


@pytest.mark.plain_only
def test_nodes_fetch_reaches_an_allowed_host_without_any_proxy_variable(world, registry):
    script = f"fetch('{URL}/npm/greet').then(reply => console.log(reply.status))"
    unset = [f"--unset={name}" for name in ("https_proxy", "HTTPS_PROXY", "NODE_USE_ENV_PROXY")]
    assert (
        world.run("env", *unset, "node", "-e", script, flags=["--allow", "registry.test"]).stdout == "200\n"
    )
    assert "ENOTFOUND" in world.run("env", *unset, "node", "-e", script).stderr
