"""STS, ECR, KMS and an EKS cluster, which check every signature and STS's documented limits."""

import base64
import calendar
import hashlib
import hmac
import json
import re
import time
from dataclasses import dataclass
from urllib.parse import parse_qsl, quote, urlsplit

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, utils

from .. import pki
from ..wire import Response, json_response
from .call import Call, Claims, Verifier, dummy, require, timestamp

REGION = "eu-west-1"
STS, ECR, ECR_FIPS, KMS = (
    f"{service}.{REGION}.amazonaws.com" for service in ("sts", "api.ecr", "api.ecr-fips", "kms")
)
CLUSTER = "eks.cloud.test"
NAME = r"[\w+=,.@-]"
TAG = r"[\w .:/=+@-]"
BOTH_CALLS = {
    "Action": r"\w+",
    "Version": "2011-06-15",
    "RoleArn": r"arn:\S{16,2044}",
    "RoleSessionName": NAME + "{2,64}",
    "DurationSeconds": r"\d+",
    "Policy": r"[ -~]{1,2048}",
    r"PolicyArns\.member\.([1-9]|10)\.arn": r"arn:\S+",
}
PARAMETERS = {
    "AssumeRole": BOTH_CALLS | {
        "ExternalId": r"[\w+=,.@:/-]{2,1224}", "SourceIdentity": NAME + "{2,64}",
        r"Tags\.member\.[1-9]\d?\.Key": TAG + "{1,128}", r"Tags\.member\.[1-9]\d?\.Value": TAG + "{0,256}",
    },
    "AssumeRoleWithWebIdentity": BOTH_CALLS | {"WebIdentityToken": r"\S{4,20000}"},
}


def aws_error(status: int, code: str, message: str = "refused") -> Response:
    error = f"<Type>Sender</Type><Code>{code}</Code><Message>{message}</Message>"
    return Response(status, f"<ErrorResponse><Error>{error}</Error></ErrorResponse>".encode())


@dataclass
class Key:
    id: str
    secret: str
    token: str | None = None

    @property
    def variables(self) -> dict[str, str]:
        token = {"AWS_SESSION_TOKEN": self.token} if self.token else {}
        return {"AWS_ACCESS_KEY_ID": self.id, "AWS_SECRET_ACCESS_KEY": self.secret} | token

    def sign(
        self, stamp: str, service: str, method: str, query: str, headers: dict[str, str], body: bytes
    ) -> str:
        lines = "".join(f"{name}:{headers[name]}\n" for name in sorted(headers))
        whole = [method, "/", query, lines, ";".join(sorted(headers)), hashlib.sha256(body).hexdigest()]
        scope = [stamp[:8], REGION, service, "aws4_request"]
        digest = hashlib.sha256("\n".join(whole).encode()).hexdigest()
        key = f"AWS4{self.secret}".encode()
        for part in [*scope, "\n".join(["AWS4-HMAC-SHA256", stamp, "/".join(scope), digest])]:
            key = hmac.digest(key, part.encode(), "sha256")
        return key.hex()


@dataclass
class Session:
    key: Key
    terms: dict[str, str]
    identity: Claims | None


class Aws:
    def __init__(self, verify: Verifier) -> None:
        self.user = Key(dummy("AKIA"), dummy("user/secret+"))
        self.login = Key(dummy("ASIA"), dummy("login-secret"), dummy("login/token+") + "==")
        self.sessions: list[Session] = []
        self.registry_passwords: list[str] = []
        self.kms_arn = f"arn:aws:kms:{REGION}:123456789012:key/1234-abcd"
        self.kms_key = pki.app_key()
        self.extra_life = 0
        self._verify = verify
        self.handlers = {STS: self._sts, ECR: self._ecr, ECR_FIPS: self._ecr, KMS: self._kms,
                         CLUSTER: self._cluster}

    def _key(self, key_id: str, token: str | None) -> Key:
        keys = [self.user, self.login, *(session.key for session in self.sessions)]
        found = [key for key in keys if (key.id, key.token) == (key_id, token)]
        require(found, aws_error(403, "InvalidClientTokenId"))
        return found[0]

    def _caller(self, call: Call, service: str) -> Key:
        parts = re.fullmatch(
            rf"AWS4-HMAC-SHA256 Credential=(\w+)/\d{{8}}/{REGION}/{service}/aws4_request, "
            r"SignedHeaders=(\S+), Signature=(\w+)", call.headers.get("Authorization", ""))
        assert parts and call.path == "/"
        key = self._key(parts[1], call.headers["X-Amz-Security-Token"])
        signed = {name: ",".join(call.headers.get_all(name, [])) for name in parts[2].split(";")}
        assert {name.lower() for name in call.headers if name.lower().startswith("x-amz-")} | {"host"} <= set(
            signed
        )
        stamp = signed["x-amz-date"]
        fresh = abs(calendar.timegm(time.strptime(stamp, "%Y%m%dT%H%M%SZ")) - call.now) < 300
        # The real one quotes the canonical request too, with the session token in it.
        require(fresh and parts[3] == key.sign(stamp, service, "POST", "", signed, call.body),
                aws_error(403, "SignatureDoesNotMatch", f"expected a signature over {key.token}"))
        return key

    def _sts(self, call: Call) -> Response:
        terms = call.form()
        action, identity = terms["Action"], None
        if action == "AssumeRoleWithWebIdentity":
            assert "Authorization" not in call.headers
            identity = self._verify(terms["WebIdentityToken"], "sts.amazonaws.com")
            require(identity, aws_error(400, "InvalidIdentityToken"))
        else:
            self._caller(call, "sts")
        if action == "GetCallerIdentity":
            return Response(
                200, b"<GetCallerIdentityResponse><R><Account>1</Account></R></GetCallerIdentityResponse>"
            )

        rules = PARAMETERS[action].items()
        for name, value in terms.items():
            require(any(re.fullmatch(n, name) and re.fullmatch(v, value, re.ASCII) for n, v in rules),
                    aws_error(400, "ValidationError"))
        life = int(terms.get("DurationSeconds", 3600))
        require(
            900 <= life <= 3600 and {"RoleArn", "RoleSessionName"} <= set(terms),
            aws_error(400, "ValidationError"),
        )
        require("Statement" in json.loads(terms.get("Policy", '{"Statement": 0}')),
                aws_error(400, "MalformedPolicyDocument"))
        key = Key(dummy("ASIA"), dummy("session/secret+"), dummy("session/token+") + "==")
        self.sessions.append(Session(key, terms, identity))
        return Response(200, f"""<{action}Response xmlns="https://sts.amazonaws.com/doc/2011-06-15/">
          <{action}Result><Credentials>
            <SessionToken>{key.token}</SessionToken><SecretAccessKey>{key.secret}</SecretAccessKey>
            <Expiration>{timestamp(call.now + life + self.extra_life)}</Expiration>
            <AccessKeyId>{key.id}</AccessKeyId>
          </Credentials></{action}Result></{action}Response>""".encode())

    def _ecr(self, call: Call) -> Response:
        assert self._caller(call, "ecr") in [session.key for session in self.sessions] and call.json() == {}
        assert call.headers["X-Amz-Target"] == "AmazonEC2ContainerRegistry_V20150921.GetAuthorizationToken"
        self.registry_passwords.append(dummy("registry"))
        token = base64.b64encode(f"AWS:{self.registry_passwords[-1]}".encode()).decode()
        return json_response(
            200, {"authorizationData": [{"authorizationToken": token, "expiresAt": call.now + 43200}]}
        )

    def _kms(self, call: Call) -> Response:
        self._caller(call, "kms")
        asked = call.json()
        require(asked["KeyId"] == self.kms_arn, json_response(400, {"__type": "NotFoundException"}))
        if call.headers["X-Amz-Target"] == "TrentService.GetPublicKey":
            der = self.kms_key.public_key().public_bytes(
                serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
            return json_response(200, {"PublicKey": base64.b64encode(der).decode()})
        assert (call.headers["X-Amz-Target"], asked["MessageType"]) == ("TrentService.Sign", "DIGEST")
        scheme = {
            "RSASSA_PKCS1_V1_5_SHA_256": padding.PKCS1v15(),
            "RSASSA_PSS_SHA_256": padding.PSS(padding.MGF1(hashes.SHA256()), 32),
        }[asked["SigningAlgorithm"]]
        signature = self.kms_key.sign(
            base64.b64decode(asked["Message"]), scheme, utils.Prehashed(hashes.SHA256())
        )
        return json_response(200, {"Signature": base64.b64encode(signature).decode()})

    def _cluster(self, call: Call) -> Response:
        """A cluster named "main", which answers with the caller's key id."""
        require(call.bearer.startswith("k8s-aws-v1."), json_response(401, {}))
        url = urlsplit(base64.urlsafe_b64decode(call.bearer.removeprefix("k8s-aws-v1.") + "==").decode())
        query = dict(parse_qsl(url.query))
        signature = query.pop("X-Amz-Signature")
        key = self._key(query["X-Amz-Credential"].split("/")[0], query["X-Amz-Security-Token"])
        assert (url.netloc, query["Action"], query["X-Amz-SignedHeaders"]) == (
            STS, "GetCallerIdentity", "host;x-k8s-aws-id")
        canonical = "&".join(f"{name}={quote(value, safe='')}" for name, value in sorted(query.items()))
        headers = {"host": STS, "x-k8s-aws-id": "main"}
        require(signature == key.sign(query["X-Amz-Date"], "sts", "GET", canonical, headers, b""),
                json_response(401, {}))
        return json_response(200, {"caller": key.id})
