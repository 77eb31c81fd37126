"""An authority for client certificates."""

import datetime
import ssl
import tempfile
from collections.abc import Sequence
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from . import pki


class ClientAuthority(pki.Authority):
    def client(
        self,
        name: str,
        *,
        units: Sequence[str] = (),
        uris: Sequence[str] = (),
        expired: bool = False,
        usage: x509.ObjectIdentifier = ExtendedKeyUsageOID.CLIENT_AUTH,
    ) -> tuple[str, str]:
        """A certificate and its key, both as PEM."""
        key = ec.generate_private_key(ec.SECP256R1())
        parts = [x509.NameAttribute(NameOID.ORGANIZATIONAL_UNIT_NAME, unit) for unit in units]
        subject = x509.Name([*parts, x509.NameAttribute(NameOID.COMMON_NAME, name)])
        draft = self._draft(subject, key, expired).add_extension(
            x509.ExtendedKeyUsage([usage]), critical=False
        )
        if uris:
            names = x509.SubjectAlternativeName(map(x509.UniformResourceIdentifier, uris))
            draft = draft.add_extension(names, critical=False)
        return self._sign(draft), pki.key_pem(key, pkcs8=True)

    def revocations(self, *certificates: str) -> bytes:
        now = datetime.datetime.now(datetime.timezone.utc)
        day = datetime.timedelta(days=1)
        draft = x509.CertificateRevocationListBuilder().issuer_name(self._name)
        for pem in certificates:
            serial = x509.load_pem_x509_certificate(pem.encode()).serial_number
            entry = x509.RevokedCertificateBuilder().serial_number(serial).revocation_date(now - day)
            draft = draft.add_revoked_certificate(entry.build())
        signed = draft.last_update(now - day).next_update(now + day).sign(self._key, hashes.SHA256())
        return signed.public_bytes(serialization.Encoding.PEM)


def presenting(server: pki.Authority, pair: tuple[str, str]) -> ssl.SSLContext:
    """For a client that trusts `server`, and shows a certificate."""
    context = server.client_context()
    with tempfile.TemporaryDirectory() as folder:
        chain = Path(folder, "chain.pem")
        chain.write_text("".join(pair))
        context.load_cert_chain(chain)
    return context
