"""A stand-in OIDC issuer: discovery, published keys, and tokens with whatever claims a test wants."""

import base64
import json
import secrets
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, ed25519

from . import pki
from .server import Server
from .wire import Request, Response, json_response, text_response

ALGORITHMS = cast(Any, jwt.algorithms).get_default_algorithms()
AUDIENCE = "sts.test"
SUBJECT = "repo:acme/api:ref:refs/heads/main"
DISCOVERY = "/.well-known/openid-configuration"


def base64url(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def given(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


@dataclass
class Key:
    alg: str
    private: Any
    kid: str

    @staticmethod
    def make(alg: str = "ES256", label: str = "issuer") -> "Key":
        """RSA keys with one label are the same key."""
        private: Any
        if alg == "ES256":
            private = ec.generate_private_key(ec.SECP256R1())
        else:
            private = ed25519.Ed25519PrivateKey.generate() if alg == "EdDSA" else pki.app_key(label)
        return Key(alg, private, secrets.token_hex(4))

    def jwk(self, **changes: Any) -> dict[str, Any]:
        public = self.private.public_key()
        if isinstance(public, ec.EllipticCurvePublicKey):
            point = public.public_numbers()
            x, y = (base64url(number.to_bytes(32, "big")) for number in (point.x, point.y))
            shape = {"kty": "EC", "crv": "P-256", "x": x, "y": y}
        else:
            shape = json.loads(ALGORITHMS[self.alg].to_jwk(public))
        return given({**shape, "kid": self.kid, "alg": self.alg, "use": "sig", **changes})

    def sign(self, payload: bytes, header: Mapping[str, Any] | bytes = {}, alg: str | None = None) -> str:
        """Signs with `alg`, whatever the header says. A header in bytes is taken as it is."""
        if not isinstance(header, bytes):
            header = json.dumps(
                given({"alg": alg or self.alg, "typ": "JWT", "kid": self.kid, **header})
            ).encode()
        signed = f"{base64url(header)}.{base64url(payload)}"
        algorithm = ALGORITHMS[alg or self.alg]
        return f"{signed}.{base64url(algorithm.sign(signed.encode(), self.private))}"


class Issuer:
    """Serves https://HOST. `published` is its key set, `replies` replaces the answer for a path, and `paths`
    has each request. While `gate` is cleared, requests wait.
    """

    def __init__(self, authority: pki.Authority, host: str = "login.test", alg: str = "ES256") -> None:
        self.host = host
        self.url = f"https://{host}"
        self.key = Key.make(alg)
        self.published = [self.key.jwk()]
        self.replies: dict[str, Response] = {}
        self.paths: list[str] = []
        self.gate = threading.Event()
        self.gate.set()
        self._server = Server(authority.server_context(host), (), self._answer)
        self.connect_to = {f"{host}:443": f"127.0.0.1:{self._server.port}"}

    def close(self) -> None:
        self.gate.set()
        self._server.close()
        assert not self._server.crashes, "\n".join(self._server.crashes)

    def _answer(self, request: Request) -> Response:
        self.paths.append(request.target)
        self.gate.wait()
        if request.target in self.replies:
            return self.replies[request.target]
        if request.target.endswith(DISCOVERY):
            return json_response(200, {"issuer": self.url, "jwks_uri": f"https://{self.host}/keys"})
        if request.target == "/keys":
            return json_response(200, {"keys": self.published})
        return text_response(404, "Not found")

    def add_key(self, alg: str = "ES256", label: str = "issuer", **changes: Any) -> Key:
        key = Key.make(alg, label)
        self.published.append(key.jwk(**changes))
        return key

    def claims(self, **claims: Any) -> dict[str, Any]:
        """Those of a job of acme/api. A claim given as None is left out."""
        now = int(time.time())
        usual = {"iss": self.url, "sub": SUBJECT, "aud": AUDIENCE, "iat": now, "exp": now + 900}
        return given({**usual, "jti": secrets.token_hex(8), "repository": "acme/api", **claims})

    def token(self, key: Key | None = None, **claims: Any) -> str:
        return (key or self.key).sign(json.dumps(self.claims(**claims)).encode())
