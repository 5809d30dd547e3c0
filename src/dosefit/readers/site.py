"""Downloading from a Nightscout site (API v1). The token reaches no message and no log."""

import hashlib
import json
import logging
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import httpx
import numpy as np

from dosefit.errors import InputError
from dosefit.readers.sources import MAX_BYTES, source_name
from dosefit.readers.table import json_number

Objects = list[dict[str, Any]]
PAGE_SIZE = 10_000
RETRY_WAITS_S = (0.5, 1.0, 2.0, 4.0)
TIMEOUT_S = 60.0
_LONGEST_WAIT_S = 30.0
_DAY_MS = 86_400_000

# httpx logs each request's URL, query and all.
logging.getLogger("httpx").addFilter(lambda entry: "token=" not in entry.getMessage())


def download(url: str) -> Objects:
    """The site's entries, treatments and profiles: all, or with `?days=N` the last N days'."""
    name = source_name(url)
    try:
        parts = urlsplit(url.strip())
        query = {key.lower(): values[-1] for key, values in parse_qs(parts.query).items()}
        days = float(query.get("days", "inf"))
        secret = unquote(parts.password or parts.username or "")
        digest = hashlib.sha1(secret.encode(), usedforsecurity=False).hexdigest()
        client = httpx.Client(
            base_url=name.split("/api/")[0].rstrip("/") + "/api/v1/",
            params={"token": query["token"]} if "token" in query else {},
            headers={"api-secret": digest} if secret else {},
            timeout=TIMEOUT_S,
        )
        if not days > 0:
            raise ValueError
    except (ValueError, httpx.InvalidURL):
        message = f"{name}: write the address as https://SITE?token=TOKEN, with &days=30 if wanted."
        raise InputError("bad_option", message) from None
    with client:
        return _Site(client, name).everything(days)


class _Site:
    def __init__(self, client: httpx.Client, name: str) -> None:
        self.client, self.name, self.bytes_left = client, name, MAX_BYTES

    def everything(self, days: float) -> Objects:
        # Without a lower bound on the date, a site answers for the last four days only.
        since_ms = 1.0
        if np.isfinite(days):
            newest = self.get("entries", {"count": 1, "find[date][$gte]": 1})
            since_ms = max([since_ms, *(_entry_ms(entry) - days * _DAY_MS for entry in newest)])
        entries = self.pages("entries", "date", since_ms, _entry_ms, round)
        # A day more covers the temp basal in force, and times written with a local offset.
        since_ms = max(1.0, since_ms - 2 * _DAY_MS)
        treatments = self.pages("treatments", "created_at", since_ms, _written_ms, _iso)
        if since_ms > 1:
            older = {"find[created_at][$gte]": _iso(1), "find[created_at][$lte]": _iso(since_ms)}
            switches = {"find[eventType]": "Profile Switch", "count": 20}
            treatments += self.get("treatments", older | switches)
        return entries + treatments + self.get("profile", {"count": 10 * PAGE_SIZE})

    def pages(
        self,
        collection: str,
        field: str,
        since_ms: float,
        sorted_by: Callable[[dict[str, Any]], float],
        spell: Callable[[float], str | int],
    ) -> Objects:
        """There is no cursor: the upper bound steps back, and a site may cap the page size."""
        found: dict[str, dict[str, Any]] = {}
        query = {"count": PAGE_SIZE, f"find[{field}][$gte]": spell(since_ms)}
        oldest_ms = np.inf
        while page := self.get(collection, query):
            found |= {str(item.get("_id") or item): item for item in page}
            reached_ms = min((t for t in map(sorted_by, page) if t > 0), default=oldest_ms)
            if reached_ms < oldest_ms:
                # The bound includes the oldest time, since a page can end among equal times.
                oldest_ms, bound_ms = (
                    reached_ms,
                    reached_ms + (1000 if field == "created_at" else 1),
                )
            elif np.isfinite(oldest_ms) and query[f"find[{field}][$lte]"] != spell(oldest_ms - 1):
                bound_ms = oldest_ms - 1
            else:
                break
            query[f"find[{field}][$lte]"] = spell(bound_ms)
        return list(found.values())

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
        raise InputError("site_unreachable", f"{message} Check the address, or try again later.")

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
            remedy = "Add ?token=TOKEN to the address, with a token that has the readable role."
            return InputError("access_denied", f"{message} {remedy}")
        # A redirect is not followed, since it would take the token elsewhere.
        message = f"{self.name} does not answer as a Nightscout site (status {status})."
        return InputError("site_unreachable", f"{message} Give the site's own, final address.")


def _entry_ms(entry: dict[str, Any]) -> float:
    return float(np.nan_to_num(json_number(entry.get("date"))))


def _written_ms(treatment: dict[str, Any]) -> float:
    """The site sorts `created_at` as text, so its offset plays no part in the order."""
    try:
        written = datetime.fromisoformat(str(treatment.get("created_at"))[:19])
    except ValueError:
        return 0.0
    return written.replace(tzinfo=UTC).timestamp() * 1000


def _iso(t_ms: float) -> str:
    return f"{np.datetime64(round(t_ms), 'ms')}Z"
