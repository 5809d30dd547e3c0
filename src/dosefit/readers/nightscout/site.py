"""Downloading from a Nightscout site (API v1). The token reaches no message and no log.

`days` counts back from the newest reading that is neither in the future nor a stray one days after
the others. A failed request is tried five times. A site that ignores date filters, or has more
items at one instant than fit a page, is refused.
"""

import hashlib
import json
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit
from urllib.request import getproxies

import httpx
import numpy as np

from dosefit.core.addresses import source_name, without_secrets
from dosefit.core.errors import InputError
from dosefit.readers.sources import MAX_BYTES
from dosefit.readers.tables.cells import json_number
from dosefit.record.window import last_dense_time_min

Objects = list[dict[str, Any]]
DAY_MS = 86_400_000
EARLIEST_MS = 1
"""Without a lower bound, a site answers for the last four days only."""
_LATEST_MS = 4_102_444_800_000  # the year 2100
_SMALLEST_CAP = 10
PAGE_SIZE = 10_000
MOST_REQUESTS = 50_000
RETRY_WAITS_S = (0.5, 1.0, 2.0, 4.0)
TIMEOUT_S = 60.0
_LONGEST_WAIT_S = 30.0


class IncompleteError(Exception):
    """The site's answers cannot be shown to be whole. The text says why."""


@dataclass(frozen=True)
class Collection:
    name: str
    time_field: str
    times_are_text: bool

    def time_ms(self, item: dict[str, Any]) -> float:
        """NaN if there is none. A text's offset is left out, as in a site that sorts it as text."""
        if not self.times_are_text:
            return json_number(item.get(self.time_field))
        try:
            written = datetime.fromisoformat(str(item.get(self.time_field)))
        except ValueError:
            return np.nan
        return round(written.replace(tzinfo=UTC).timestamp() * 1000)

    def is_utc(self, item: dict[str, Any]) -> bool:
        text = str(item.get(self.time_field))
        return not self.times_are_text or (text[10:11] == "T" and text.endswith("Z"))

    def between(self, start_ms: int, end_ms: int) -> dict[str, str | int]:
        return {
            f"find[{self.time_field}][${side}]": (
                f"{np.datetime64(t_ms, 'ms')}Z" if self.times_are_text else t_ms
            )
            for side, t_ms in (("gte", start_ms), ("lte", end_ms))
        }


ENTRIES = Collection("entries", "date", times_are_text=False)
TREATMENTS = Collection("treatments", "created_at", times_are_text=True)


def all_pages(
    get: Callable[[dict[str, Any]], Objects],
    collection: Collection,
    start_ms: int,
    end_ms: int = _LATEST_MS,
) -> Objects:
    """Every item from `start_ms` to `end_ms`, newest first. `get` answers one query.

    The API has no cursor, and a site may cap a page without saying so. So a span of time counts as
    fetched only when its page is shorter than one that the site has already given. Any other span
    is split. The parts share their ends, so they cover it however the site compares its times.
    """
    found: dict[str, dict[str, Any]] = {}
    spans, longest = [(start_ms, end_ms)], 0
    while spans:
        start_ms, end_ms = spans.pop()
        page = get(collection.between(start_ms, end_ms))
        found |= {str(item.get("_id") or item): item for item in page}
        longest = max(longest, len(page))
        if not page or len(page) < longest:
            continue
        t_ms = np.array([collection.time_ms(item) for item in page], dtype=float)
        margin_ms = DAY_MS if collection.times_are_text else 1
        if ((t_ms < start_ms - margin_ms) | (t_ms > end_ms + margin_ms)).any():
            if len(page) >= _SMALLEST_CAP:
                raise IncompleteError("it ignores the dates that are asked for")
        elif end_ms - start_ms > 1:
            in_utc = all(map(collection.is_utc, page))
            spans += _remaining_spans(t_ms, in_utc, start_ms, end_ms)
        elif len(page) >= _SMALLEST_CAP and not _is_one_item_repeated(page):
            raise IncompleteError(f"more of its {collection.name} share a time than fit a page")
    return sorted(found.values(), key=lambda item: -np.nan_to_num(collection.time_ms(item)))


def _remaining_spans(t_ms: Any, in_utc: bool, start_ms: int, end_ms: int) -> list[tuple[int, int]]:
    """What is left to ask for after a page that may have been cut short."""
    steps_ms = np.diff(t_ms // 1000)  # as text, a time without milliseconds ends its second
    if in_utc and np.isfinite(t_ms).all() and ((steps_ms <= 0).all() or (steps_ms >= 0).all()):
        first_ms, last_ms = int(t_ms.min()) + 1000, int(t_ms.max()) - 1000
        if start_ms < first_ms < last_ms < end_ms:  # a sorted page is whole between its ends
            return [(start_ms, first_ms), (last_ms, end_ms)]
    middle_ms = np.sort(t_ms)[len(t_ms) // 2]
    if not start_ms <= middle_ms <= end_ms:
        middle_ms = (start_ms + end_ms) / 2
    split_ms = min(max(int(middle_ms), start_ms + 1), end_ms - 1)
    return [(start_ms, split_ms), (split_ms, end_ms)]


def _is_one_item_repeated(page: Objects) -> bool:
    """An uploader that keeps retrying leaves such copies, and further ones would add nothing."""
    return all(item | {"_id": None} == page[0] | {"_id": None} for item in page)


def _holds_no_secret(entry: logging.LogRecord) -> bool:
    return without_secrets(entry.getMessage()) == entry.getMessage()


# These log each request's URL, and each response's headers, which may repeat it.
for _logger in ("httpx", "httpcore.http11"):
    logging.getLogger(_logger).addFilter(_holds_no_secret)


def download(url: str) -> Objects:
    """The site's entries, treatments and profiles: all, or with `?days=N` the last N days'."""
    name = source_name(url)
    try:
        parts = urlsplit(url.strip())
        query = {key.lower(): values[-1] for key, values in parse_qs(parts.query).items()}
        days = float(query.get("days", "inf"))
        secret = unquote(parts.password or parts.username or "")
        api = httpx.URL(name.split("/api/")[0].rstrip("/") + "/api/v1/")
        misplaced_token = "token" in unquote(parts.path).lower()
        if misplaced_token or not (days > 0 and api.scheme in ("http", "https") and api.host):
            raise ValueError
    except (ValueError, httpx.InvalidURL):
        raise InputError(
            "bad_option",
            f"{name} is no file and no usable address. Write a Nightscout address in quotes, as "
            "'https://SITE?token=TOKEN', with &days=30 if wanted.",
        ) from None
    digest = hashlib.sha1(secret.encode(), usedforsecurity=False).hexdigest()
    with _client(name) as client:
        client.base_url = api
        client.params = httpx.QueryParams({"token": query["token"]} if "token" in query else {})
        client.headers.update({"api-secret": digest} if secret else {})
        return _Site(client, name).everything(days)


def _client(name: str) -> httpx.Client:
    try:
        return httpx.Client(timeout=TIMEOUT_S)
    except (ImportError, OSError, ValueError, httpx.InvalidURL):  # their text may hold a password
        raise InputError(
            "site_unreachable",
            f"Cannot connect to {name} with the proxy or certificate settings of this shell. Check "
            "HTTPS_PROXY, HTTP_PROXY, ALL_PROXY, NO_PROXY and SSL_CERT_FILE. A SOCKS proxy needs "
            "the package httpx[socks].",
        ) from None


def _start_of_last_days_ms(entries: Objects, days: float) -> int:
    """The days count back from the newest reading that is neither in the future nor a stray one."""
    t_ms = np.sort([ENTRIES.time_ms(entry) for entry in entries])
    t_ms = t_ms[t_ms <= time.time() * 1000]
    if not len(t_ms):
        return EARLIEST_MS
    return round(max(EARLIEST_MS, last_dense_time_min(t_ms / 60_000) * 60_000 - days * DAY_MS))


class _Site:
    def __init__(self, client: httpx.Client, name: str) -> None:
        self.client, self.name = client, name
        self.bytes_left, self.requests_left = MAX_BYTES, MOST_REQUESTS

    def everything(self, days: float) -> Objects:
        start_ms = EARLIEST_MS
        if np.isfinite(days):
            until_now = ENTRIES.between(EARLIEST_MS, round(time.time() * 1000))
            newest = self.get("entries", until_now | {"count": 1000})
            start_ms = _start_of_last_days_ms(newest, days)
        entries = self.pages(ENTRIES, start_ms)
        if np.isfinite(days):  # once more, since a site may have begun with its oldest entries
            start_ms = max(start_ms, _start_of_last_days_ms(entries, days))
            entries = [entry for entry in entries if ENTRIES.time_ms(entry) >= start_ms]
        # Two days more cover the temp basal in force, and times written with a local offset.
        start_ms = max(EARLIEST_MS, start_ms - 2 * DAY_MS)
        treatments = self.pages(TREATMENTS, start_ms)
        if start_ms > EARLIEST_MS:
            switches = {"find[eventType]": "Profile Switch"}
            treatments += self.pages(TREATMENTS, EARLIEST_MS, start_ms, **switches)
        return entries + treatments + self.get("profile", {"count": 10 * PAGE_SIZE})

    def pages(self, collection: Collection, *span_ms: int, **filters: str) -> Objects:
        def one_page(query: dict[str, Any]) -> Objects:
            self.requests_left -= 1
            if self.requests_left < 0:
                raise IncompleteError(f"it takes over {MOST_REQUESTS:,} requests")
            return self.get(collection.name, query | filters | {"count": PAGE_SIZE})

        try:
            return all_pages(one_page, collection, *span_ms)
        except IncompleteError as error:
            message = f"Cannot fetch all of the data from {self.name}: {error}."
            remedy = "Export its entries, treatments and profile as files, and give their folder."
            raise InputError("site_incomplete", f"{message} {remedy}") from None

    def get(self, collection: str, query: dict[str, Any]) -> Objects:
        for wait_s in (*RETRY_WAITS_S, None):
            asked_s = 0.0
            try:
                with self.client.stream("GET", f"{collection}.json", params=query) as response:
                    status = response.status_code
                    if status == httpx.codes.OK:
                        return self._objects(response)
                    asked_s = np.nan_to_num(json_number(response.headers.get("retry-after")))
                if status not in (408, 429) and status < 500:
                    raise self._refusal(status, collection)
                problem = f"status {status}"
            except (httpx.HTTPError, UnicodeError, json.JSONDecodeError, RecursionError) as error:
                problem = type(error).__name__  # its text could hold the URL
            if wait_s is not None:
                time.sleep(min(max(wait_s, asked_s), _LONGEST_WAIT_S))
        message = f"{self.name} did not give its {collection} ({problem})."
        proxy = " and the proxy settings" if set(getproxies()) - {"no"} else ""
        remedy = f"Check the address{proxy}, or try again later."
        raise InputError("site_unreachable", f"{message} {remedy}")

    def _objects(self, response: httpx.Response) -> Objects:
        body = bytearray()
        for chunk in response.iter_bytes():
            body += chunk
            self.bytes_left -= len(chunk)
            if self.bytes_left < 0:
                message = f"{self.name} holds too much data. Add days=90 to the address's query."
                raise InputError("too_large", message)
        items = None if body.lstrip().startswith(b"<") else json.loads(body)
        if not isinstance(items, list):
            raise self._refusal(response.status_code, "API")
        return [item for item in items if isinstance(item, dict)]

    def _refusal(self, status: int, collection: str) -> InputError:
        if status in (401, 403):
            message = f"{self.name} refused access to its {collection} (status {status})."
            remedy = "Give ?token=TOKEN in the address, with a valid token of the readable role."
            return InputError("access_denied", f"{message} {remedy}")
        # A redirect is not followed, since it would take the token elsewhere.
        message = f"{self.name} does not answer as a Nightscout site (status {status})."
        return InputError("site_unreachable", f"{message} Give the site's own, final address.")
