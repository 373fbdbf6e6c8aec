"""Reads PKCS#10 requests and certificates. Import it where it is used: cryptography is large."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.types import CertificatePublicKeyTypes
from cryptography.x509.oid import NameOID

from trimtab.model.signers import Applicant

# Any other attribute is dropped: the API server reads a user's UID from one.
_ORDINARY = {
    NameOID.COUNTRY_NAME,
    NameOID.STATE_OR_PROVINCE_NAME,
    NameOID.LOCALITY_NAME,
    NameOID.STREET_ADDRESS,
    NameOID.POSTAL_CODE,
    NameOID.ORGANIZATION_NAME,
    NameOID.ORGANIZATIONAL_UNIT_NAME,
    NameOID.COMMON_NAME,
    NameOID.SERIAL_NUMBER,
}
_HOSTS = (x509.DNSName, x509.IPAddress)
_OTHER_NAMES = (x509.RFC822Name, x509.UniformResourceIdentifier)
_UNREADABLE = (
    ValueError,
    TypeError,
    UnsupportedAlgorithm,
    x509.DuplicateExtension,
    x509.InvalidVersion,
    x509.UnsupportedGeneralNameType,
)


@dataclass(frozen=True)
class Application:
    """All that a certificate takes from a request. Its other extensions count for nothing."""

    subject: x509.Name
    alternative_names: Sequence[x509.GeneralName]
    public_key: CertificatePublicKeyTypes

    @property
    def applicant(self) -> Applicant:
        common_names, organizations = (
            tuple(str(each.value) for each in self.subject.get_attributes_for_oid(oid))
            for oid in (NameOID.COMMON_NAME, NameOID.ORGANIZATION_NAME)
        )
        return Applicant(
            common_names,
            organizations,
            has_host=any(isinstance(name, _HOSTS) for name in self.alternative_names),
            has_email_or_uri=any(isinstance(name, _OTHER_NAMES) for name in self.alternative_names),
        )


def read_application(pem: bytes) -> Application:
    """Raises ValueError. The API server has checked the request's signature on admission."""
    try:
        with warnings.catch_warnings():
            # A node's name may be longer than X.509 allows a common name to be.
            warnings.simplefilter("ignore")
            request = x509.load_pem_x509_csr(pem)
            subject = x509.Name([each for each in request.subject if each.oid in _ORDINARY])
            names = [
                name
                for extension in request.extensions
                if isinstance(extension.value, x509.SubjectAlternativeName)
                for name in extension.value
                if isinstance(name, (*_HOSTS, *_OTHER_NAMES))
            ]
            return Application(subject, names, request.public_key())
    except _UNREADABLE as error:
        raise ValueError(f"the request cannot be read: {error}") from None


def expiry_of(pem: bytes) -> datetime | None:
    """Of the first certificate. None if there is none to read."""
    try:
        return x509.load_pem_x509_certificate(pem).not_valid_after_utc
    except _UNREADABLE:
        return None
