"""stint in CI: the job's own identity, the GitHub Action, and the examples in ci/ as they are shipped."""

import json
import re
import shutil
from pathlib import Path

import pytest
import yaml

from harness import BIN
from harness.remote import use_service
from harness.service import Service
from harness.tools import tool
from standins.actions import Runner, TokenEndpoint
from standins.cloud.gitlab import HOST as GITLAB
from standins.collector import TOKEN, Collector

CI = Path(__file__).parents[2] / "ci"
UPDATE = "#!/bin/sh\nenv; git commit -q --allow-empty -m update\n"
GITHUB_JOB = {"repository_owner_id": "65", "ref_protected": "true", "event_name": "schedule"}
GITLAB_JOB = {
    "namespace_id": "72",
    "ref_protected": "true",
    "pipeline_source": "schedule",
    "project_path": "acme/api",
}


def example(name, **replacements):
    text = (CI / name).read_text().replace("sts.example.com", "sts.test")
    for old, new in replacements.items():
        text = text.replace(old, str(new))
    return yaml.safe_load(text)


@pytest.fixture
def service(tmp_path, forge, clouds):
    """It has the example's grants and issuers, as `github_jobs` and `gitlab_jobs`."""
    policy = example("service.yaml")
    with Service(tmp_path / "service", forge.authority) as made:
        made.use_forge(forge)
        made.github_jobs, made.gitlab_jobs = (
            made.add_issuer(url.removeprefix("https://")) for url in policy["service"]["issuers"]
        )
        made.ca_file.write_text(forge.authority.pem + clouds.authority.pem)
        token = made.world.write("gitlab-token", clouds.gitlab.personal.value, 0o600)
        made.world.policy(
            providers={"gitlab": {"type": "gitlab", "host": GITLAB, "token": f"file:{token}"}},
            grants=policy["grants"],
            network={"ca_file": made.ca_file},
        )
        made.reach(clouds.network["connect_to"])
        made.start()
        yield made


@pytest.fixture
def actions(world, forge, service):
    with TokenEndpoint(forge.authority, service.github_jobs) as endpoint:
        endpoint.claims = dict(GITHUB_JOB)
        world.env |= endpoint.env | {"GITHUB_SERVER_URL": f"https://{forge.host}", "GITHUB_RUN_ID": "7"}
        yield endpoint


@pytest.fixture
def collector(world):
    made = Collector(world.root)
    yield made
    made.close()


def network(world, service, collector, *more):
    """How a job's policy leads to the test's servers."""
    roots = world.write("../roots.pem", service.ca_file.read_text() + collector.ca_file.read_text())
    routes = service.policy()["network"]["connect_to"] | service.connect_to | collector.connect_to
    return "network: " + json.dumps({"ca_file": str(roots), "connect_to": routes | dict(*more)})


def test_the_example_policy_loads(world):
    assert "there is no log yet" in world.stint("log", "--config", CI / "service.yaml", check=True).stderr


def test_the_examples_grants_write_only_for_a_protected_ref(forge, clouds, service):
    forge.add_repo("acme/api"), forge.add_repo("acme/web"), clouds.gitlab.add_project("acme/api")
    for issuer, job, host, trigger, owner in [
        (
            service.github_jobs,
            GITHUB_JOB,
            forge.host,
            {"event_name": "pull_request_target"},
            "repository_owner_id",
        ),
        (service.gitlab_jobs, GITLAB_JOB, GITLAB, {"pipeline_source": "merge_request_event"}, "namespace_id"),
    ]:

        def scope(repo="acme/api", **claims):
            reply = service.exchange(issuer.token(**job | claims), resource=f"https://{host}/{repo}")
            return reply.json().get("scope")

        assert "contents:write" in scope()
        assert (
            scope(ref_protected="false") == scope(ref_protected=None) == scope(**trigger) == "contents:read"
        )
        assert scope("acme/web") is None and scope(**{owner: "1"}) is None


def test_a_job_on_github_is_known_unasked_and_its_identity_stays_outside(world, forge, service, actions):
    world.checkout(forge)
    use_service(world, service, {"identity": None})
    world.reach(actions.connect_to)
    seen = world.sh("git fetch && env && cat /proc/[0-9]*/environ 2>/dev/null; true", check=True).stdout
    assert actions.audiences == ["sts.test"] and len(service.log("issue")) == 1
    assert "GITHUB_RUN_ID=7" in seen and actions.secret not in seen + world.log_file.read_text()

    world.env["COPY"] = actions.secret
    for name in ("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "COPY"):
        done = world.run("true", flags=["--env", name])
        assert done.returncode == 125 and f"{name} proves this job's identity" in done.stderr
    del world.env["ACTIONS_ID_TOKEN_REQUEST_URL"]
    assert 'add "id-token: write"' in world.run("git", "fetch").stderr


def test_a_job_on_gitlab_is_known_by_the_token_that_names_the_service(world, clouds, service):
    project = clouds.gitlab.add_project("acme/api")
    world.git("clone", "--quiet", project.path, ".")
    world.git("remote", "set-url", "origin", project.url)
    use_service(world, service, {"identity": None, "lends": "gitlab", "host": GITLAB})
    world.env |= {"GITLAB_CI": "true", "FOR_VAULT": service.gitlab_jobs.token(aud="vault.test", **GITLAB_JOB)}
    assert 'add "id_tokens: {STINT_ID_TOKEN: {aud: sts.test}}"' in world.run("git", "fetch").stderr

    token = world.env["ANY_NAME"] = service.gitlab_jobs.token(aud=["other", "sts.test"], **GITLAB_JOB)
    seen = world.sh("git fetch && env", flags=["--env", "FOR_VAULT"], check=True).stdout
    assert world.env["FOR_VAULT"] in seen and token not in seen
    assert "ANY_NAME proves this job's identity" in world.run("true", flags=["--env", "ANY_NAME"]).stderr


def test_on_gitlab_the_gateway_holds_a_wide_token_to_the_services_permissions(world, clouds, service):
    clouds.gitlab.add_project("acme/api")
    use_service(world, service, {"identity": None, "lends": "gitlab", "host": GITLAB})
    world.env["ID"] = service.gitlab_jobs.token(**GITLAB_JOB)
    post = f"""curl -s https://{GITLAB}/api/v4/projects/acme%2Fapi/$each -d '{{"title": "t"}}'"""
    done = world.sh(f"for each in issues merge_requests; do {post}; done", flags=["--repo", "acme/api"])
    # The scope that the merge request needs would do for the issue too.
    assert "api" in clouds.gitlab.tokens[-1].scopes and "rule grant.permissions" in done.stdout
    assert [path for _, path, _ in clouds.gitlab.writes] == ["/merge_requests"]


@pytest.fixture
def runner(world):
    """The Action in a checkout whose `dev` installs the build under test, since building is slow."""
    action = shutil.copytree(CI / "github", world.root / "action/ci/github")
    world.write("../action/dev", f'echo "$@" apparmor=$STINT_LOAD_APPARMOR; ln -s {BIN.parent} "$3"')
    return Runner(world, action, yaml.safe_load((action / "action.yml").read_text()))


def set_up(world, runner, service, actions, collector):
    """Runs the example's step that uses the Action, and returns the script of the next."""
    _, uses, runs = example("github/example.yml")["jobs"]["update"]["steps"]
    own = {"log-url": collector.url, "log-token": TOKEN, "prefix": str(world.root / "prefix")}
    done = runner.main(
        uses["with"] | own | {"policy": network(world, service, collector, actions.connect_to)}
    )
    assert done.returncode == 0 and f"install --prefix {own['prefix']} apparmor=yes" in done.stdout, done
    return runs["run"]


@pytest.mark.parametrize("protected", ["true", "false"])
def test_the_action_sets_a_job_up_and_delivers_its_log_however_it_ends(
    world, forge, service, actions, collector, runner, protected
):
    repo = world.checkout(forge)
    world.write(world.workspace / "update.sh", UPDATE, 0o755)
    actions.claims["ref_protected"] = protected
    job = world.outside("bash", "-e", "-c", set_up(world, runner, service, actions, collector))
    assert (job.returncode == 0) == (repo.ref("agent/update-7") is not None) == (protected == "true"), job
    assert TOKEN not in job.stdout and actions.secret not in job.stdout

    assert runner.post().returncode == 0
    log = Path(world.env["STINT_CONFIG"]).with_name("log") / "audit.jsonl"
    assert sorted(set(collector.text().splitlines())) == sorted(log.read_text().splitlines())
    assert {"run.start", "issue", "revoke", "run.end"} <= {record["event"] for record in collector.records()}


def test_a_log_that_cannot_be_delivered_fails_the_job_and_is_printed_as_plain_text(
    world, service, actions, collector, runner
):
    set_up(world, runner, service, actions, collector)
    collector.status = 403
    world.outside("stint", "run", "--", "true", "##[error]planted", check=True)
    done = runner.post()
    assert done.returncode == 1 and "::error::stint's log could not be delivered" in done.stdout
    obeyed = re.sub(r"^::stop-commands::(\S+)$.*?^::\1::$", "", done.stdout, flags=re.S | re.M)
    assert "##[error]planted" in done.stdout and "planted" not in obeyed


def test_the_action_with_no_service_or_collector_prints_the_log(world, runner):
    assert runner.main({"install": "false", "prefix": str(BIN.parent)}).returncode == 0
    world.outside("stint", "run", "--", "true", check=True)
    done = runner.post()
    assert done.returncode == 0 and '"event":"run.end"' in done.stdout.replace(" ", "")


@pytest.mark.parametrize(
    "inputs, words",
    [
        ({"service": "http://sts.test"}, "the policy is not valid"),
        ({"service": 'https://sts.test"}}\nnetwork: {allow_any: true}\n#'}, "the policy is not valid"),
        ({"log-token": "dummy"}, "no effect without log-url"),
        ({"prefix": "/nonexistent"}, "/nonexistent/bin/stint is missing"),
    ],
)
def test_the_action_refuses_bad_inputs(world, runner, inputs, words):
    world.env["GITHUB_SERVER_URL"] = "https://forge.test"
    done = runner.main({"install": "false", "prefix": str(BIN.parent), **inputs})
    assert done.returncode == 1 and re.search(f"^::error::.*{words}", done.stdout, re.M)
    assert "STINT_CONFIG" not in world.env and runner.post().returncode == 0


def test_actionlint_accepts_the_example_and_its_use_of_the_action(world):
    shutil.copytree(CI, world.workspace / "ci")
    world.git("init", "--quiet")
    text = (CI / "github/example.yml").read_text()
    workflow = world.write(world.workspace / ".github/workflows/update.yml", text)
    lint = [tool("actionlint/bin/actionlint"), "-pyflakes="]
    world.outside(*lint, check=True)
    workflow.write_text(text.replace("log-url", "log-uri"))
    assert 'input "log-uri" is not defined' in world.outside(*lint).stdout


@pytest.mark.parametrize("protected", ["true", "false"])
def test_the_gitlab_example_pushes_and_delivers_its_log_however_it_ends(
    world, clouds, service, collector, protected
):
    changes = {"https://logs.example.com/stint": collector.url}
    changes["version: 1\n"] = f"version: 1\n      {network(world, service, collector)}\n"
    job = example("gitlab/example.yml", **changes)["update"]
    project = clouds.gitlab.add_project("acme/api")
    world.git("clone", "--quiet", project.path, ".")
    world.git("remote", "set-url", "origin", project.url.replace("//", "//gitlab-ci-token:dummy-job-token@"))
    world.write(world.workspace / "update.sh", UPDATE + "cat .git/config\n", 0o755)
    world.env |= {"GITLAB_CI": "true", "CI_JOB_ID": "7", "CI_SERVER_HOST": GITLAB, "STINT_LOG_TOKEN": TOKEN}
    world.env |= {"CI_BUILDS_DIR": str(world.workspace.parent), "PATH": f"{BIN}:{world.env['PATH']}"}
    for name, value in job["variables"].items():
        world.env[name] = re.sub(r"\$(\w+)", lambda found: world.env[found[1]], value)
    for name, wanted in job["id_tokens"].items():
        world.env[name] = service.gitlab_jobs.token(**wanted, **GITLAB_JOB | {"ref_protected": protected})

    done = world.outside("bash", "-e", "-c", "\n".join(job["before_script"] + job["script"]))
    assert (
        (done.returncode == 0) == (project.ref("agent/update-7") is not None) == (protected == "true")
    ), done
    assert not any(
        secret in done.stdout for secret in (TOKEN, world.env["STINT_ID_TOKEN"], "dummy-job-token")
    )
    world.outside("bash", "-e", "-c", "\n".join(job["after_script"]), check=True)
    assert {"issue", "revoke", "run.end"} <= {record["event"] for record in collector.records()}
    assert clouds.gitlab.tokens and all(token.revoked for token in clouds.gitlab.tokens)
