"""The real AWS CLI inside the sandbox, against a real MinIO."""

import pytest

from harness.tools import tool
from standins.cloud import Minio
from standins.cloud.minio import HOST

pytestmark = pytest.mark.plain_only

READ_OWN_PREFIX = {"Version": "2012-10-17", "Statement": [
    {"Effect": "Allow", "Action": "s3:GetObject", "Resource": "arn:aws:s3:::builds/${repo}/*"}]}


def start(lending, tmp_path, settings=None):
    return Minio(tool("minio/bin/minio"), tmp_path / "minio", lending.clouds.authority, settings)


def stock(lending, minio):
    """Returns a shell function that runs the CLI."""
    minio.as_root("PUT", "builds")
    for repo in ("acme/api", "acme/other"):
        minio.as_root("PUT", f"builds/{repo}/log", f"log of {repo}")
    lending.world.policy(network={"connect_to": lending.clouds.network["connect_to"] | minio.connect_to})
    return f's3() {{ {lending.client("aws")} --endpoint-url {minio.url} s3api "$@" --bucket builds; }}; s3'


def test_the_cli_reads_its_own_prefix_and_is_refused_another_and_a_write(world, lending, tmp_path):
    with start(lending, tmp_path) as minio:
        s3 = stock(lending, minio)
        own = f"{s3} get-object --key acme/api/log own && cat own"
        other = f"{s3} get-object --key acme/other/log other"
        write = f"{s3} put-object --key acme/api/new"

        lending.aws({"endpoint": minio.url}, hosts=[HOST])
        world.sh(f"{other} && {write}", env=minio.root.variables, check=True)

        lending.aws({"endpoint": minio.url}, hosts=[HOST], session_policy=READ_OWN_PREFIX)
        run = world.session(env=minio.root.variables)
        assert run.sh(own, check=True).stdout.endswith("log of acme/api")
        assert run.sh(f"export AWS_CONFIG_FILE=/dev/null; {own}", check=True).stdout.endswith(
            "log of acme/api"
        )
        for attempt in (other, write):
            done = run.sh(attempt)
            assert done.returncode != 0 and "AccessDenied" in done.stdout
        assert minio.root.secret not in run.sh("env; cat /run/stint/aws/config").stdout
        assert "issued 1 token, revoked 0" in run.end().stderr
        assert "dev: passed its check" in world.stint("doctor", env=minio.root.variables).stdout


def test_minio_trusts_the_oidc_provider_so_no_cloud_key_is_stored(world, lending, clouds, tmp_path):
    clouds.issuer = f"https://127.0.0.1:{clouds.port}/stint"
    lending.oidc()
    lending.publish()
    trust = {"MINIO_IDENTITY_OPENID_CONFIG_URL": f"{clouds.issuer}/.well-known/openid-configuration",
             "MINIO_IDENTITY_OPENID_CLIENT_ID": "sts.amazonaws.com",
             "MINIO_IDENTITY_OPENID_ROLE_POLICY": "readwrite"}
    with start(lending, tmp_path, trust) as minio:
        s3 = stock(lending, minio)
        role = minio.logged(r"(arn:minio:iam:\S+)")
        lending.aws({"endpoint": minio.url, "source": "oidc:identity", "role_arn": role}, hosts=[HOST],
                    session_policy=READ_OWN_PREFIX)
        done = world.sh(
            f"{s3} get-object --key acme/api/log own && {s3} get-object --key acme/other/log other"
        )
        assert (world.workspace / "own").read_text() == "log of acme/api" and "AccessDenied" in done.stderr
