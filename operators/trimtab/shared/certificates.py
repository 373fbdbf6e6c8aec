"""Reads PKCS#10 requests and certificates. Import it where it is used: cryptography is large."""

import base64
import re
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
# The DER tags of UTF8, numeric, printable, T.61, IA5 and BMP strings. The server sees no others.
_TEXT_TAGS = {12, 18, 19, 20, 22, 30}
_BLOCK = re.compile(rb"^-----BEGIN CERTIFICATE REQUEST-----([A-Za-z0-9+/=\s]+)-----END ", re.M)
# cryptography takes alternative names from this attribute too. The server does not.
_MICROSOFT_EXTENSIONS = x509.ObjectIdentifier("1.3.6.1.4.1.311.2.1.14")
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
    """Raises ValueError. The API server has checked the request's signature on admission.

    That check, and every approval, holds only for what the server and kubectl read in the request.
    So nothing may come out of here that they do not see.
    """
    try:
        with warnings.catch_warnings():
            # A node's name may be longer than X.509 allows a common name to be.
            warnings.simplefilter("ignore")
            request = x509.load_der_x509_csr(_only_block(pem))
            if any(each.oid == _MICROSOFT_EXTENSIONS for each in request.attributes):
                raise ValueError("its extensions are in Microsoft's attribute, not in PKCS#9's")
            subject = x509.Name(list(filter(_is_ordinary, request.subject)))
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


def _only_block(pem: bytes) -> bytes:
    """Of several blocks, each parser skips other ones as malformed."""
    if pem.count(b"-----BEGIN") != 1 or not (block := _BLOCK.search(pem)):
        raise ValueError("it must hold one PEM block, a CERTIFICATE REQUEST with no headers")
    return base64.b64decode(b"".join(block[1].split()), validate=True)


def _is_ordinary(attribute: x509.NameAttribute[str | bytes]) -> bool:
    if attribute.oid not in _ORDINARY:
        return False
    # Only the encoding tells the string's type. It follows the OID, which is 2.5.4 and one byte.
    after_prefix = x509.Name([attribute]).public_bytes().partition(b"\x06\x03\x55\x04")[2]
    return after_prefix[1] in _TEXT_TAGS


def expiry_of(pem: bytes) -> datetime | None:
    """Of the first certificate. None if there is none to read."""
    try:
        return x509.load_pem_x509_certificate(pem).not_valid_after_utc
    except _UNREADABLE:
        return None
