"""Who is calling: the App, by its JWT, or the holder of a token."""

import base64
import json
import time
from typing import Any

import jwt

from .call import Call, Refusal
from .state import State, Token

MAX_JWT_LIFETIME = 600


def _authorization(call: Call) -> tuple[str, str]:
    values = call.headers.get_all("Authorization", [""])
    if len(values) > 1:
        raise Refusal(400, "More than one Authorization header")
    scheme, _, credential = values[0].partition(" ")
    return scheme.lower(), credential.strip()


def _verified_claims(call: Call) -> dict[str, Any]:
    scheme, credential = _authorization(call)
    public_key: Any = call.state.key.public_key()
    try:
        claims = json.loads(jwt.PyJWS().decode(credential, public_key, algorithms=["RS256"]))
    except (jwt.PyJWTError, ValueError):
        claims = None
    if scheme != "bearer" or not isinstance(claims, dict):
        raise Refusal(401, "A JSON web token could not be decoded")
    return claims


def require_app(call: Call) -> None:
    claims = _verified_claims(call)
    state = call.state
    now = state.now()
    issued, expires = claims.get("iat"), claims.get("exp")
    if claims.get("iss") not in (state.app_id, str(state.app_id), state.client_id):
        raise Refusal(401, "'Issuer' claim ('iss') must be the id or the client id of the App")
    if not isinstance(issued, int) or issued > now:
        raise Refusal(
            401,
            "'Issued at' claim ('iat') must be an Integer representing the time that the assertion was "
            "issued",
        )
    if not isinstance(expires, int) or expires <= now:
        raise Refusal(
            401,
            "'Expiration time' claim ('exp') must be a numeric value representing the future time at which "
            "the assertion expires",
        )
    if expires > now + MAX_JWT_LIFETIME:
        raise Refusal(401, "'Expiration time' claim ('exp') is too far in the future")


def _live_token(state: State, value: str) -> Token:
    token = next((each for each in state.tokens + state.personal_tokens if each.value == value), None)
    if token is None or token.revoked or token.expires_at <= state.now():
        raise Refusal(401, "Bad credentials")
    if token.installation is None:
        return token
    if token.installation not in state.installations:
        raise Refusal(401, "Bad credentials")
    if time.time() < token.minted_at + state.refuse_new_tokens_for:
        raise Refusal(state.refuse_new_tokens_with, "Bad credentials")
    if token.installation.suspended:
        raise Refusal(403, "This installation has been suspended")
    return token


def optional_token(call: Call, schemes: tuple[str, ...] = ("basic", "bearer", "token")) -> Token | None:
    """None for an anonymous caller. A bad credential is refused even where none is needed."""
    scheme, credential = _authorization(call)
    if not scheme:
        return None
    if scheme not in schemes:
        raise Refusal(401, "Bad credentials")
    if scheme == "basic":
        try:
            user, _, password = base64.b64decode(credential, validate=True).decode().partition(":")
        except ValueError:
            raise Refusal(401, "Bad credentials") from None
        # Only a personal token may stand in the place of the user name.
        credential = user if user.startswith("ghp_") and not password else password
    return _live_token(call.state, credential)


def require_installation_token(call: Call) -> Token:
    token = optional_token(call)
    if token is None:
        raise Refusal(401, "Requires authentication")
    if token.installation is None:
        raise Refusal(403, "You must authenticate with an installation access token")
    return token
