"""Scans from a PACS, through DICOMweb. Only the slices that a crop touches are fetched."""

import io
import ipaddress
import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit

import requests
from dicomweb_client import DICOMwebClient
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.uid import ExplicitVRLittleEndian
from requests.adapters import HTTPAdapter, Retry

from medssl.errors import MedsslError
from medssl.imaging.decoder_process import DAMAGED
from medssl.imaging.dicom.header import HeaderParser, Slice, Unusable, header_from_json, quiet
from medssl.imaging.dicom.pixels import stored_values
from medssl.imaging.dicom.series import Series
from medssl.imaging.files import Entry

TOKEN_VARIABLE = "MEDSSL_DICOMWEB_TOKEN"
PAGE = 100
MAX_SERIES = 100_000
TIMEOUT_S = 60
# A request that meets silence is sent twice, so a PACS that has gone silent costs four minutes in all.
MAX_SILENCES = 2
RETRY = Retry(
    total=4,
    connect=1,
    read=1,
    other=0,
    status_forcelist=(408, 429, 503),
    backoff_factor=1,
    respect_retry_after_header=False,
    raise_on_status=False,
)
AS_STORED = "*"
_STUDY = "0020000D"
_SERIES = "0020000E"

# Their messages quote addresses, which hold UIDs.
for _name in ("dicomweb_client", "urllib3"):
    logging.getLogger(_name).setLevel(logging.CRITICAL)


class Pacs:
    """This is a client of one PACS. The token comes from the environment, and goes only into each request's header."""

    def __init__(self, url: str) -> None:
        token = os.environ.get(TOKEN_VARIABLE, "").strip()
        _check(url, token)
        self.url = url
        self._session = requests.Session()
        self._silences = 0

        def authorise(request: requests.PreparedRequest) -> requests.PreparedRequest:
            request.headers["Authorization"] = f"Bearer {token}"
            return request

        # As `auth`, so that a .netrc cannot replace it. requests drops it on a redirect to another host.
        self._session.auth = authorise if token else None
        for scheme in ("http://", "https://"):
            self._session.mount(scheme, HTTPAdapter(max_retries=RETRY))
        with self._requesting():
            self._client = DICOMwebClient(url.rstrip("/"), self._session, permissive_uid=True, timeout=TIMEOUT_S)
            # The client would wait out five timeouts for each request.
            self._client.set_http_retry_params(retry=False)
            # A wrong address or token is a fault of the whole import, not of its first case.
            self._client.search_for_studies(limit=1)

    def close(self) -> None:
        """Close the connections."""
        self._session.close()

    def series_uids(self) -> list[str]:
        """Return the UID of every CT series."""
        return list(self._search({"Modality": "CT"}))

    def series(self, uid: str) -> Series:
        """Fetch a series' headers. Its slices are fetched when a crop needs them."""
        return self._series(uid)[0]

    def headers(self, uid: str) -> list[Dataset]:
        """Return the header of each image that a series' crops are cut from."""
        series, headers = self._series(uid)
        return [headers[entry] for entry in dict.fromkeys(each.entry for each in series.slices)]

    def _series(self, uid: str) -> tuple[Series, dict[Entry, Dataset]]:
        # Anything else could be a wildcard, or a step to another address.
        if not all(part.isascii() and part.isalnum() for part in uid.split(".")):
            raise MedsslError("series_uid is not a DICOM UID")
        if not (study := self._search({"SeriesInstanceUID": uid}).get(uid)):
            raise MedsslError("the PACS has no series with this series_uid")
        with self._requesting():
            listed = [header_from_json(each) for each in self._client.retrieve_series_metadata(study, uid)]
            headers = {Entry(study, (uid, str(each.SOPInstanceUID))): each for each in listed}
        parser = HeaderParser()
        slices: list[Slice] = []
        cause = "the series is empty"
        with quiet():
            for entry, header in headers.items():
                if isinstance(found := parser.slices(header, entry), Unusable):
                    cause = found.cause
                else:
                    slices += found
        if not slices:
            raise MedsslError(cause)
        return Series(slices, self._read_frames), headers

    def _search(self, filters: dict[str, Any]) -> dict[str, str]:
        """Return the study of each series that matches. A server may give short pages, so only an empty one ends it."""
        studies: dict[str, str] = {}
        offset = 0
        while filters.get("SeriesInstanceUID") not in studies:
            with self._requesting():
                page = self._client.search_for_series(
                    search_filters=filters, fields=["StudyInstanceUID"], limit=PAGE, offset=offset
                )
                found = {each[_SERIES]["Value"][0]: each[_STUDY]["Value"][0] for each in page}
            if not found:
                break
            if found.keys() <= studies.keys():
                raise MedsslError("the PACS gives the same page of results again, so its list may be incomplete")
            studies |= found
            offset += len(page)
            if len(studies) > MAX_SERIES:
                raise MedsslError(f"the PACS lists over {MAX_SERIES:,} series. Name those wanted in a table")
        return studies

    def _read_frames(self, frames: Sequence[Slice]) -> list[NDArray]:
        """An image is fetched as the PACS stores it. If that cannot be decoded, the PACS is asked to decode it."""
        image = self._retrieve(frames[0].entry, AS_STORED)
        try:
            return _decoded(image, frames)
        except MedsslError as undecodable:
            try:
                image = self._retrieve(frames[0].entry, ExplicitVRLittleEndian)
            except MedsslError as refusal:
                raise MedsslError(f"{undecodable}, and when asked for it uncompressed, {refusal}") from None
        return _decoded(image, frames)

    def _retrieve(self, entry: Entry, transfer_syntax: str) -> Dataset:
        series_uid, instance_uid = entry.members
        with self._requesting():
            media_types = (("application/dicom", transfer_syntax),)
            return self._client.retrieve_instance(entry.path, series_uid, instance_uid, media_types)

    @contextmanager
    def _requesting(self) -> Iterator[None]:
        """The library's errors quote the address, so none is passed on, even as a cause."""
        if self._silences >= MAX_SILENCES:
            raise MedsslError("the PACS has stopped answering. Import again to get the rest")
        try:
            with quiet():
                yield
        except MedsslError:
            raise
        except requests.HTTPError as error:
            status = error.response.status_code if error.response is not None else 0
            # A gateway answers so for a PACS behind it that is silent.
            self._silences += status == HTTPStatus.GATEWAY_TIMEOUT
            advice = f". Put a valid token in the environment variable {TOKEN_VARIABLE}" if status in (401, 403) else ""
            raise MedsslError(f"the PACS answered with HTTP status {status}{advice}") from None
        except requests.exceptions.SSLError:
            raise MedsslError("the PACS's certificate is not trusted. Name its CA in REQUESTS_CA_BUNDLE") from None
        except (requests.ConnectionError, requests.Timeout):
            self._silences += 1
            raise MedsslError("the PACS cannot be reached, or did not answer in time") from None
        except Exception:
            raise MedsslError("the PACS is too busy, or its answer is not DICOMweb. Check the address") from None
        self._silences = 0


def _decoded(image: Dataset, frames: Sequence[Slice]) -> list[NDArray]:
    file = io.BytesIO()
    try:
        with quiet():
            image.save_as(file)
    # pydicom cannot write a vendor's own transfer syntax, and raises whatever it likes at damaged data.
    except Exception:
        raise MedsslError(DAMAGED) from None
    file.seek(0)
    return stored_values(file, frames)


def _check(url: str, token: str) -> None:
    try:
        parts = urlsplit(url)
    except ValueError:
        raise MedsslError("the address of the PACS is not a URL") from None
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise MedsslError(f"the address of the PACS must have no password or query. A token goes in {TOKEN_VARIABLE}")
    if not (token.isascii() and token.isprintable()):
        raise MedsslError(f"{TOKEN_VARIABLE} holds characters that no token has")
    if token and parts.scheme != "https" and not _is_loopback(parts.hostname or ""):
        raise MedsslError("a token is sent only over https, or to this machine")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
