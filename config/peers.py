"""Other DICOM nodes, as an admin writes them: `AET@HOST:PORT` and `AET@NETWORK`."""

import re
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import Annotated

from pydantic import AfterValidator, Field, IPvAnyNetwork, model_validator

from petpacs.config.record import Record


def checked_ae_title(text: str) -> str:
    if not re.fullmatch(r"[ -\[\]-~]{1,16}", text.strip()):
        raise ValueError(
            f"{text!r} is not an AE title, which has 1 to 16 ASCII characters and no backslash"
        )
    return text.strip()


AeTitle = Annotated[str, AfterValidator(checked_ae_title)]


class DicomAddress(Record):
    """A node that petpacs calls."""

    ae_title: AeTitle
    host: str
    port: int = Field(ge=1, le=65535)

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, text: object) -> object:
        if not isinstance(text, str):
            return text
        parts = re.fullmatch(r"(.+)@(\[[0-9a-fA-F:]+\]|[\w-]{1,63}(?:\.[\w-]{1,63})*):(\d+)", text)
        if parts is None:
            raise ValueError(
                f"{text!r} is neither AET@HOST:PORT, as in PACS@pacs:104, nor a DICOMweb URL"
            )
        return {"ae_title": parts[1], "host": parts[2].strip("[]"), "port": parts[3]}

    def __str__(self) -> str:
        return f"{self.ae_title}@{self.host}:{self.port}"


class Caller(Record):
    """A node that may call petpacs: from one address, one network, or anywhere."""

    ae_title: AeTitle
    network: IPvAnyNetwork | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, text: object) -> object:
        if not isinstance(text, str):
            return text
        ae_title, separator, network = text.rpartition("@")
        return {"ae_title": ae_title, "network": network} if separator else {"ae_title": text}

    def matches(self, ae_title: str, address: str) -> bool:
        return ae_title == self.ae_title and (
            self.network is None or _unmapped(address) in self.network
        )


def _unmapped(text: str) -> IPv4Address | IPv6Address:
    """A socket that listens on `::` sees an IPv4 peer as `::ffff:a.b.c.d`."""
    address = ip_address(text)
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address
