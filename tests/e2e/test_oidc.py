"""The oidc provider: tokens that name a run, and the documents that let others check them."""

import json

from standins.cloud.google import POOL

AUDIENCE = "https://vault.example.test"


def test_a_token_names_user_repository_and_run_and_fits_the_published_keys(world, lending, clouds):
    lending.oidc(audience=AUDIENCE, ttl="2m")
    token = world.run("stint-credential", "oidc", check=True).stdout.strip()
    assert clouds.verify(token, AUDIENCE) is None
    lending.publish()

    claims, (start,), (issue,) = clouds.verify(token, AUDIENCE), world.log("run.start"), world.log("issue")
    assert claims["sub"] == f"repo:forge.test/acme/api:user:{start['user']}"
    assert (claims["user"], claims["repository"], claims["run"]) == (start["user"], "acme/api", start["run"])
    assert claims["exp"] - claims["iat"] == 120 and issue["claims"] == claims
    assert token not in world.log_file.read_text()


def test_a_role_trusts_it_and_the_token_stays_outside(world, lending, clouds):
    lending.oidc({"subject": "${owner}:${name}"})
    lending.publish()
    lending.aws({"source": "oidc:identity"})
    done = world.sh("stint-credential aws && ! stint-credential oidc identity", check=True)
    (session,) = clouds.aws.sessions
    assert session.identity["sub"] == "acme:api" and session.terms["WebIdentityToken"] not in done.stdout
    assert "no grant of that oidc provider" in done.stderr


def test_the_token_that_a_cloud_trusts_cannot_be_granted_as_well(world, lending):
    lending.aws({"source": "oidc:identity"})
    lending.gcp({"key": None, "source": "oidc:identity", "audience": POOL})
    lending.oidc(audience=AUDIENCE)
    world.run("true", check=True)
    for audience in ("sts.amazonaws.com", POOL, "https:" + POOL):
        lending.oidc(audience=audience)
        assert "would let the command around" in lending.refusal("true", status=125)


def test_nor_can_it_through_a_second_provider_with_the_same_issuer(world, lending, clouds):
    lending.aws({"source": "oidc:identity"})
    lending.oidc()
    twin = {"type": "oidc", "issuer": clouds.issuer, "key": f"file:{lending.key_file}"}
    lending.add("twin", twin | {"issuer": "https://id.cloud.test/other"}, {"audience": "sts.amazonaws.com"})
    world.run("stint-credential", "oidc", check=True)
    lending.add("twin", twin, {"audience": "sts.amazonaws.com"})
    assert "would let the command around" in lending.refusal("stint-credential", "oidc", status=125)


def test_a_token_file_is_there_from_the_start_and_is_kept_fresh(world, lending, clouds):
    lending.oidc(audience=AUDIENCE, token_file="ID_TOKEN_FILE", ttl="4s")
    lending.publish()
    done = world.sh('first=$(cat $ID_TOKEN_FILE) && stat -f -c %T $ID_TOKEN_FILE && '
                    'while [ "$(cat $ID_TOKEN_FILE)" = "$first" ]; do sleep .1; done', check=True)
    assert done.stdout == "tmpfs\n" and len({issue["claims"]["jti"] for issue in world.log("issue")}) >= 2


def test_without_its_token_file_the_command_does_not_start(world, lending):
    lending.oidc({"key": "command:false"}, audience=AUDIENCE, token_file="ID_TOKEN_FILE")
    assert "no token file from identity" in lending.refusal("touch", "started", status=125)
    assert not (world.workspace / "started").exists()


def test_a_source_must_name_an_oidc_provider(world, lending):
    lending.aws({"source": "oidc:dev"})
    assert "providers.dev.source: names no provider" in lending.refusal("true", status=125)
    done = world.stint("oidc", "dev", "site")
    assert done.returncode == 1 and "no provider of that name" in done.stderr


def test_publishing_runs_no_command_that_a_sandbox_could_have_written(world, lending):
    script = world.write("tools/key", f"#!/bin/sh\ncat {lending.key_file}", 0o755)
    lending.oidc({"key": f"command:{script}"})
    world.stint("oidc", "identity", "site", check=True)
    assert set(json.loads((world.workspace / "site/jwks.json").read_text())["keys"][0]) == {
        "kty", "n", "e", "kid", "alg", "use"}

    world.run("true", flags=["--config", world.write("other.yaml", "version: 1"), "--write", script.parent],
              check=True)
    done = world.stint("oidc", "identity", "site")
    assert done.returncode == 1 and "where a sandbox has been able to write" in done.stderr

    renamed = script.parent.rename(world.home / "renamed")
    lending.oidc({"key": f"command:{renamed / script.name}"})
    assert "where a sandbox has been able to write" in world.stint("oidc", "identity", "site").stderr
