"""Google's OAuth, STS and IAM Credentials services, and a GKE cluster."""

import json
import re
from dataclasses import dataclass
from typing import Any

import jwt

from .. import pki
from ..wire import Response, json_response
from .call import Call, Refused, Verifier, dummy, require, timestamp

OAUTH, EXCHANGE, ACCOUNTS = (f"{service}.googleapis.com" for service in ("oauth2", "sts", "iamcredentials"))
CLUSTER = "gke.cloud.test"
SCOPE = "https://www.googleapis.com/auth/cloud-platform"
POOL = "//iam.googleapis.com/projects/42/locations/global/workloadIdentityPools/agents/providers/stint"
TOKEN_TYPE = "urn:ietf:params:oauth:token-type:"


def google_error(status: int, code: str) -> Response:
    return json_response(status, {"error": code if code.islower() else {"code": status, "status": code}})


@dataclass
class Token:
    value: str
    account: str
    scopes: list[str]
    lifetime: str
    boundary: Any = None


class Google:
    def __init__(self, verify: Verifier) -> None:
        self.key = pki.app_key()
        self.key_account = "broker@acme.iam.gserviceaccount.com"
        self.account = "agent-api@acme.iam.gserviceaccount.com"
        self.key_file = json.dumps({
            "type": "service_account", "client_email": self.key_account, "private_key_id": "k1",
            "private_key": pki.key_pem(self.key, pkcs8=True), "token_uri": f"https://{OAUTH}/token"})
        self.sources = [dummy("ya29.login")]  # Tokens that may impersonate. The first is a person's.
        self.tokens: list[Token] = []
        self._verify = verify
        self.handlers = {OAUTH: self._oauth, EXCHANGE: self._exchange, ACCOUNTS: self._impersonate,
                         CLUSTER: self._cluster}

    def _new_source(self) -> Response:
        self.sources.append(dummy("ya29.source"))
        return json_response(
            200, {"access_token": self.sources[-1], "expires_in": 3599, "token_type": "Bearer"}
        )

    def _oauth(self, call: Call) -> Response:
        form = call.form()
        assert call.path == "/token" and form["grant_type"] == "urn:ietf:params:oauth:grant-type:jwt-bearer"
        key: Any = self.key.public_key()
        try:
            claims = jwt.decode(form["assertion"], key, ["RS256"], audience=f"https://{OAUTH}/token",
                                issuer=self.key_account, options={"require": ["exp", "iat"]})
        except jwt.InvalidTokenError:
            raise Refused(google_error(400, "invalid_grant"))
        assert claims["scope"] == SCOPE and claims["exp"] - claims["iat"] <= 3600
        return self._new_source()

    def _exchange(self, call: Call) -> Response:
        form = call.form()
        assert (
            call.path == "/v1/token"
            and form["grant_type"] == "urn:ietf:params:oauth:grant-type:token-exchange"
        )
        assert form["requested_token_type"] == TOKEN_TYPE + "access_token"
        if form["subject_token_type"] == TOKEN_TYPE + "jwt":
            require(form["audience"] == POOL and form["scope"] == SCOPE, google_error(400, "invalid_target"))
            require(self._verify(form["subject_token"], POOL), google_error(400, "invalid_grant"))
            return self._new_source()
        assert form["subject_token_type"] == TOKEN_TYPE + "access_token"
        (wide,) = [token for token in self.tokens if token.value == form["subject_token"]]
        rules = json.loads(form["options"])["accessBoundary"]["accessBoundaryRules"]
        self.tokens.append(Token(dummy("ya29.narrow"), wide.account, wide.scopes, wide.lifetime, rules))
        return json_response(200, {"access_token": self.tokens[-1].value, "token_type": "Bearer"})

    def _impersonate(self, call: Call) -> Response:
        require(call.bearer in self.sources, google_error(401, "UNAUTHENTICATED"))
        require(call.path == f"/v1/projects/-/serviceAccounts/{self.account}:generateAccessToken",
                google_error(403, "PERMISSION_DENIED"))
        asked = {"lifetime": "3600s"} | call.json()
        life = re.fullmatch(r"(\d+)s", asked["lifetime"])
        assert life and set(asked) == {"scope", "lifetime"}
        require(int(life[1]) <= 3600 and asked["scope"], google_error(400, "INVALID_ARGUMENT"))
        self.tokens.append(Token(dummy("ya29.lent"), self.account, list(asked["scope"]), asked["lifetime"]))
        return json_response(200, {"accessToken": self.tokens[-1].value,
                                   "expireTime": timestamp(call.now + int(life[1]))})

    def _cluster(self, call: Call) -> Response:
        require(call.bearer in [token.value for token in self.tokens], json_response(401, {}))
        return json_response(200, {"caller": self.account})
