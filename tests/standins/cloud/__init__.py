"""Strict stand-ins for the clouds' token services, and a real MinIO.

    with Clouds() as clouds:
        clouds.queue(STS, aws_error(400, "Throttling"))
        ...
        assert clouds.aws.sessions[0].terms["DurationSeconds"] == "900"
"""

from .aws import STS, aws_error
from .clouds import ISSUER, Clouds
from .minio import Minio

__all__ = ["ISSUER", "STS", "Clouds", "Minio", "aws_error"]
