"""Which OIDC tokens the service takes, and each known kind of forged or misaddressed one."""

import hashlib
import hmac
import json
import time

import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa

from harness.service import Service
from standins import pki
from standins.issuer import AUDIENCE, Key, base64url

ALGORITHMS = ["RS256", "PS256", "ES256", "EdDSA"]
P256_ORDER = 0xFFFFFFFF00000000FFFFFFFFFFFFFFFFBCE6FAADA7179E84F3B9CAC2FC632551


class Forger:
    """Makes tokens for one running service."""

    def __init__(self, service):
        self.service = service
        self.issuer = issuer = service.issuer
        self.sibling = service.add_issuer("sibling.test", audience=["sibling-app"], max_age="10m")
        self.stranger = service.add_issuer("stranger.test", listed=False)
        self.keys = {alg: issuer.add_key(alg) for alg in ALGORITHMS}
        self.unnamed = Key.make("RS256")
        issuer.published.append(self.unnamed.jwk(alg=None))
        self.unfit = {name: Key.make("ES256") for name in ("enc", "ops", "private")}
        self.unfit["short"] = Key("RS256", rsa.generate_private_key(65537, 1024), "short")
        changes = {
            "enc": {"use": "enc"},
            "ops": {"key_ops": ["encrypt"]},
            "private": {"d": "AQAB"},
            "short": {},
        }
        issuer.published += [key.jwk(**changes[name]) for name, key in self.unfit.items()]
        issuer.published.append(self.keys["RS256"].jwk(kid="identity", e="AQ"))
        self.own = Key.make("ES256")
        self.stranger.published.append(self.own.jwk())
        service.settings(login={"issuer": issuer.url, "client_id": "stint-cli"})

    def token(self, **claims):
        return self.issuer.token(**claims)

    def payload(self, **claims):
        return json.dumps(self.issuer.claims(**claims)).encode()

    def headed(self, key=None, alg=None, /, **header):
        return (key or self.issuer.key).sign(self.payload(), header, alg)

    def raw(self, header, sign):
        signed = f"{base64url(json.dumps(header).encode())}.{base64url(self.payload())}"
        return f"{signed}.{base64url(sign(signed.encode()))}"

    def with_signature(self, alg, signature):
        return self.raw({"alg": alg, "kid": self.keys[alg].kid}, lambda _: signature)

    def keyed_by_public_key(self):
        key = self.keys["RS256"]
        pem = key.private.public_key().public_bytes(
            serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
        )
        return self.raw({"alg": "HS256", "kid": key.kid}, lambda text: hmac.digest(pem, text, "sha256"))

    def signed_by(self, alg, *scheme):
        key = self.keys[alg]
        return self.raw({"alg": alg, "kid": key.kid}, lambda text: key.private.sign(text, *scheme))

    def for_exponent_one(self):
        def padded(text):
            info = bytes.fromhex("3031300d060960864801650304020105000420") + hashlib.sha256(text).digest()
            return b"\0\1" + b"\xff" * (256 - len(info) - 3) + b"\0" + info

        return self.raw({"alg": "RS256", "kid": "identity"}, padded)

    def altered(self, alg):
        header, _, signature = self.issuer.token(self.keys[alg]).split(".")
        return f"{header}.{base64url(self.payload(sub='admin'))}.{signature}"

    def with_spare_bit(self):
        token = self.token()
        return token[:-1] + chr(ord(token[-1]) + 1)

    def with_text(self, text):
        return self.issuer.key.sign(self.payload()[:-1] + text)


@pytest.fixture(scope="module")
def forger(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("service"), pki.Authority()) as service:
        made = Forger(service)
        service.use_signer(who=[service.anyone, {"issuer": made.sibling.url, "subject": "*"}])
        service.start()
        yield made
        assert made.stranger.paths == []


def now(offset):
    return int(time.time()) + offset


GOOD = {
    **{alg: lambda f, alg=alg: f.issuer.token(f.keys[alg]) for alg in ALGORITHMS},
    "an RSA key that names no algorithm, as RS256": lambda f: f.issuer.token(f.unnamed),
    "no kid, where one key fits": lambda f: f.headed(f.keys["EdDSA"], kid=None),
    "no typ": lambda f: f.headed(typ=None),
    "an access token": lambda f: f.headed(typ="at+jwt"),
    "one of several audiences": lambda f: f.token(aud=["other", AUDIENCE]),
    "the issuer's own audience": lambda f: f.sibling.token(aud="sibling-app"),
    "the audience of stint login": lambda f: f.token(aud="stint-cli", azp="stint-cli"),
    "an issuer's clock that is a little ahead": lambda f: f.token(nbf=now(30), iat=now(30)),
    "times with fractions": lambda f: f.token(exp=now(600) + 0.5),
}

BAD = {
    "alg none": (lambda f: f.raw({"alg": "none"}, lambda _: b""), "algorithm"),
    "alg nOnE, signed": (lambda f: f.headed(alg="nOnE"), "algorithm"),
    "no alg": (lambda f: f.headed(alg=None), "algorithm"),
    "HS256 keyed by the public key": (Forger.keyed_by_public_key, "algorithm"),
    "RS512": (lambda f: f.headed(f.keys["RS256"], "RS512"), "algorithm"),
    "PS256 with a key for RS256": (lambda f: f.headed(f.keys["RS256"], "PS256"), "is for RS256"),
    "RS256 with a key for PS256": (lambda f: f.headed(f.keys["PS256"], "RS256"), "is for PS256"),
    "PS256 with an RSA key that names none": (lambda f: f.headed(f.unnamed, "PS256"), "is for RS256"),
    "RS256 named over an EC key": (lambda f: f.headed(alg="RS256"), "is for ES256"),
    "PSS with no salt": (
        lambda f: f.signed_by("PS256", padding.PSS(padding.MGF1(hashes.SHA256()), 0), hashes.SHA256()),
        "signature is not",
    ),
    "ECDSA in DER": (lambda f: f.signed_by("ES256", ec.ECDSA(hashes.SHA256())), "signature is not"),
    "ECDSA of zeros": (lambda f: f.with_signature("ES256", bytes(64)), "signature is not"),
    "ECDSA of the group's order": (
        lambda f: f.with_signature("ES256", P256_ORDER.to_bytes(32, "big") * 2),
        "signature is not",
    ),
    "EdDSA of zeros": (lambda f: f.with_signature("EdDSA", bytes(64)), "signature is not"),
    "no signature": (lambda f: f.with_signature("RS256", b""), "signature is missing"),
    "a signature cut short": (lambda f: f.token()[:-6], "signature"),
    "a signature in a second spelling": (Forger.with_spare_bit, "signature is missing or malformed"),
    "a padded signature": (lambda f: f.token() + "==", "signature is missing or malformed"),
    **{f"{alg}, altered": (lambda f, alg=alg: f.altered(alg), "signature is not") for alg in ALGORITHMS},
    "another key under a known kid": (lambda f: f.headed(f.own, kid=f.issuer.key.kid), "signature is not"),
    "its key in jwk": (lambda f: f.headed(f.own, jwk=f.own.jwk()), "no usable key"),
    "its key at jku": (lambda f: f.headed(f.own, jku=f"{f.stranger.url}/keys"), "no usable key"),
    "its key at x5u": (lambda f: f.headed(f.own, x5u=f"{f.stranger.url}/keys"), "no usable key"),
    "a path as kid": (lambda f: f.headed(kid="../../dev/null"), "no usable key"),
    "a number as kid": (lambda f: f.headed(kid=1), "kid is not text"),
    "no kid, where several keys fit": (lambda f: f.headed(kid=None), "no usable key"),
    "another listed issuer's key": (lambda f: f.issuer.token(f.sibling.key), "no usable key"),
    "a key for encryption": (lambda f: f.issuer.token(f.unfit["enc"]), "no usable key"),
    "a key whose key_ops lack verify": (lambda f: f.issuer.token(f.unfit["ops"]), "no usable key"),
    "a key that was published whole": (lambda f: f.issuer.token(f.unfit["private"]), "no usable key"),
    "a key of 1024 bits": (lambda f: f.issuer.token(f.unfit["short"]), "no usable key"),
    "a key with the exponent 1": (Forger.for_exponent_one, "no usable key"),
    "a critical extension": (lambda f: f.headed(crit=["b64"], b64=False), "critical"),
    "a logout token by its typ": (lambda f: f.headed(typ="logout+jwt"), "typ"),
    "a logout token by its events": (lambda f: f.token(events={"logout": {}}), "event"),
    "a token bound to a key": (lambda f: f.token(cnf={"jkt": "x"}), "bound to a key"),
    "an unlisted issuer": (lambda f: f.stranger.token(), "not in service.issuers"),
    "no issuer": (lambda f: f.token(iss=None), "not in service.issuers"),
    "the issuer in a list": (lambda f: f.token(iss=[f.issuer.url]), "not in service.issuers"),
    "the issuer with a slash": (lambda f: f.token(iss=f.issuer.url + "/"), "not in service.issuers"),
    "the issuer as a prefix": (
        lambda f: f.token(iss=f.issuer.url + ".stranger.test"),
        "not in service.issuers",
    ),
    "a prefix of the issuer": (lambda f: f.token(iss=f.issuer.url[:-1]), "not in service.issuers"),
    "the issuer in capitals": (lambda f: f.token(iss=f.issuer.url.upper()), "not in service.issuers"),
    "a NUL after the issuer": (lambda f: f.token(iss=f.issuer.url + "\0x"), "well-formed"),
    "another audience": (lambda f: f.token(aud="other.test"), "audience"),
    "no audience": (lambda f: f.token(aud=None), "audience"),
    "an empty list of audiences": (lambda f: f.token(aud=[]), "audience"),
    "the audience as a prefix": (lambda f: f.token(aud=AUDIENCE + ".other"), "audience"),
    "a prefix of the audience": (lambda f: f.token(aud=AUDIENCE[:-1]), "audience"),
    "the audience among words": (lambda f: f.token(aud=f"other {AUDIENCE}"), "audience"),
    "the audience as a map's key": (lambda f: f.token(aud={AUDIENCE: AUDIENCE}), "audience"),
    "a NUL after the audience": (lambda f: f.token(aud=AUDIENCE + "\0x"), "well-formed"),
    "another issuer's audience": (lambda f: f.token(aud="sibling-app"), "audience"),
    "the login's audience from another issuer": (lambda f: f.sibling.token(aud="stint-cli"), "audience"),
    "the login's audience for another party": (lambda f: f.token(aud="stint-cli", azp="other"), "audience"),
    "expired": (lambda f: f.token(exp=now(-1)), "expired"),
    "no expiry": (lambda f: f.token(exp=None), "exp is missing"),
    "an expiry in text": (lambda f: f.token(exp=str(now(600))), "exp is missing"),
    "an expiry beyond any clock": (lambda f: f.token(exp=1e300), "exp is missing"),
    "not yet valid": (lambda f: f.token(nbf=now(600)), "not valid before"),
    "a start in text": (lambda f: f.token(nbf="0"), "nbf is missing"),
    "issued in the future": (lambda f: f.token(iat=now(600)), "in the future"),
    "older than max_age": (lambda f: f.sibling.token(iat=now(-601)), "max_age"),
    "no age, with max_age": (lambda f: f.sibling.token(iat=None), "iat is missing"),
    "no subject": (lambda f: f.token(sub=None), "sub is missing"),
    "an empty subject": (lambda f: f.token(sub=""), "sub is missing"),
    "a subject with a line end": (lambda f: f.token(sub="a\nb"), "sub is missing"),
    "a NUL in the subject": (lambda f: f.token(sub="admin\0x"), "well-formed"),
    "a claim twice": (lambda f: f.with_text(b', "sub": "admin"}'), "well-formed"),
    "a NUL after the claims": (lambda f: f.with_text(b"}\0x"), "well-formed"),
    "alg twice": (lambda f: f.issuer.key.sign(f.payload(), b'{"alg":"none","alg":"ES256"}'), "well-formed"),
    "claims that are a list": (lambda f: f.issuer.key.sign(b"[]"), "well-formed"),
    "claims nested without end": (lambda f: f.with_text(b', "x": ' + b"[" * 9000), "well-formed"),
    "two parts": (lambda f: f.token().rpartition(".")[0], "well-formed"),
    "five parts": (lambda f: f.token() + ".AA.AA", "malformed"),
    "too long": (lambda f: f.token(filler="x" * 13000), "longer than"),
}


@pytest.mark.parametrize("kind", GOOD)
def test_a_token_is_taken(forger, kind):
    assert forger.service.exchange(GOOD[kind](forger), audience="signer").status == 200


@pytest.mark.parametrize("kind", BAD)
def test_a_token_is_refused_and_only_the_log_says_why(forger, kind):
    make, reason = BAD[kind]
    service, token = forger.service, make(forger)
    refused = service.exchange(token, audience="signer")
    assert (refused.status, refused.json()["error"]) == (400, "invalid_request")
    assert refused.json()["error_description"].startswith("the caller's identity was not accepted;")
    assert reason in service.refusal(refused)["reason"]
    assert token not in service.world.log_file.read_text()


def test_a_bearer_token_is_checked_in_the_same_way(forger):
    tokens = [forger.token(), forger.token(aud="other.test"), forger.altered("RS256")]
    assert [forger.service.loans(token).status for token in tokens * 2] == [200, 401, 401] * 2
