"""The certificate authority that signs for the sandbox's servers, and that only the sandbox's Flink trusts."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path
from typing import Self

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_pem_private_key,
    pkcs12,
)

from sandbox.cache import cached
from sandbox.ports import HOST

CERTIFIED_NAME = "localhost"
"""The servers' certificates have this name alone, so their IP address is a wrong name for them."""


@dataclass(frozen=True)
class Authority:
    folder: Path

    @classmethod
    def create(cls, folder: Path) -> Self:
        folder.mkdir(parents=True, exist_ok=True)
        authority, key = cls(folder), ec.generate_private_key(ec.SECP256R1())
        name = x509.Name.from_rfc4514_string(f"CN=Sandbox {x509.random_serial_number():x}")
        draft = _draft(name, name, key).add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        certificate = draft.sign(key, hashes.SHA256())
        _write_with_key(folder / "private.pem", certificate, key)
        authority.certificate.write_bytes(certificate.public_bytes(Encoding.PEM))
        trusted = [pkcs12.PKCS12Certificate(certificate, b"sandbox")]
        authority.truststore.write_bytes(pkcs12.serialize_java_truststore(trusted, NoEncryption()))
        return authority

    @property
    def certificate(self) -> Path:
        return self.folder / "ca.pem"

    @property
    def truststore(self) -> Path:
        return self.folder / "ca.p12"

    def issue(self, file: Path, host: str = CERTIFIED_NAME) -> Path:
        """Writes a server's key and certificate to one PEM file."""
        own_key = load_pem_private_key((self.folder / "private.pem").read_bytes(), None)
        assert isinstance(own_key, ec.EllipticCurvePrivateKey)
        issuer = x509.load_pem_x509_certificate(self.certificate.read_bytes()).subject
        key = ec.generate_private_key(ec.SECP256R1())
        name = x509.IPAddress(ip_address(host)) if host == HOST else x509.DNSName(host)
        draft = _draft(x509.Name.from_rfc4514_string("CN=Sandbox server"), issuer, key)
        draft = draft.add_extension(x509.SubjectAlternativeName([name]), critical=False)
        _write_with_key(file, draft.sign(own_key, hashes.SHA256()), key)
        return file


def sandbox_authority() -> Authority:
    """It is kept in the cache, since servers that must agree on it are started by different processes."""

    def create(folder: Path) -> None:
        Authority.create(folder)

    return Authority(cached("certificate-authority", create))


def _draft(subject: x509.Name, issuer: x509.Name, key: ec.EllipticCurvePrivateKey) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    serial = x509.random_serial_number()
    return x509.CertificateBuilder(issuer, subject, key.public_key(), serial, now - timedelta(1), now + timedelta(7300))


def _write_with_key(file: Path, certificate: x509.Certificate, key: ec.EllipticCurvePrivateKey) -> None:
    file.touch(mode=0o600)
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    file.write_bytes(private + certificate.public_bytes(Encoding.PEM))
