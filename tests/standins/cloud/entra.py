"""Microsoft Entra's client credentials flow, for one application."""

import base64
import hashlib
import ssl
from typing import Any

import jwt

from .. import pki
from ..wire import Response, json_response
from .call import Call, Refused, Verifier, dummy, require

LOGIN = "login.microsoftonline.com"
TENANT = "11111111-1111-1111-1111-111111111111"
CLIENT = "22222222-2222-2222-2222-222222222222"
AUDIENCE = "api://AzureADTokenExchange"


def entra_error(number: int) -> Response:
    return json_response(400, {"error": "invalid_client", "error_description": f"AADSTS{number}: refused",
                               "error_codes": [number]})


class Entra:
    def __init__(self, verify: Verifier, authority: pki.Authority) -> None:
        self.key = pki.app_key()
        # Entra reads a certificate's key at upload, and from then on knows it by its thumbprint.
        self.certificate = authority.issue("application.test")[0]
        self.life = 4321
        self.tokens: dict[str, str] = {}  # Each with its scope.
        self._seen: set[str] = set()
        self._verify = verify
        self.handlers = {LOGIN: self._login}

    def _check_signed(self, assertion: str, url: str) -> None:
        digest = hashlib.sha256(ssl.PEM_cert_to_DER_cert(self.certificate)).digest()
        thumbprint = base64.urlsafe_b64encode(digest).decode().rstrip("=")
        require(jwt.get_unverified_header(assertion)["x5t#S256"] == thumbprint, entra_error(700027))
        key: Any = self.key.public_key()
        try:
            claims = jwt.decode(assertion, key, ["PS256"], audience=url, issuer=CLIENT,
                                options={"require": ["exp", "iat", "nbf", "jti"]})
        except jwt.InvalidTokenError:
            raise Refused(entra_error(700027))
        assert (
            claims["sub"] == CLIENT
            and claims["exp"] - claims["nbf"] <= 600
            and claims["jti"] not in self._seen
        )
        self._seen.add(claims["jti"])

    def _login(self, call: Call) -> Response:
        require(call.path.startswith(f"/{TENANT}/"), entra_error(90002))
        if call.path == f"/{TENANT}/v2.0/.well-known/openid-configuration":
            return json_response(200, {"issuer": f"https://{LOGIN}/{TENANT}/v2.0"})
        form = call.form()
        assert call.path == f"/{TENANT}/oauth2/v2.0/token" and form["grant_type"] == "client_credentials"
        assert form["client_assertion_type"] == "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"
        require(form["client_id"] == CLIENT, entra_error(700016))
        require(form["scope"].endswith("/.default"), entra_error(1002012))
        if "x5t#S256" in jwt.get_unverified_header(form["client_assertion"]):
            self._check_signed(form["client_assertion"], f"https://{LOGIN}{call.path}")
        else:
            claims = jwt.decode(form["client_assertion"], options={"verify_signature": False})
            require(claims["aud"] == AUDIENCE, entra_error(700212))
            require(self._verify(form["client_assertion"], AUDIENCE), entra_error(700213))
        token = dummy("entra.")
        self.tokens[token] = form["scope"]
        return json_response(200, {"token_type": "Bearer", "expires_in": self.life, "access_token": token})
