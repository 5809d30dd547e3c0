"""Fetching all of a Nightscout collection, whatever the site's page size and order.

The API has no cursor, and a site may cap a page without saying so. So a span of time counts as
fetched only when its page is shorter than one that the site has already given. Any other span is
split. The parts share their ends, so they cover it however the site compares its times.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np

from dosefit.readers.tables.cells import json_number

Objects = list[dict[str, Any]]
DAY_MS = 86_400_000
EARLIEST_MS = 1
"""Without a lower bound, a site answers for the last four days only."""
_LATEST_MS = 4_102_444_800_000  # the year 2100
_SMALLEST_CAP = 10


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
    """Every item from `start_ms` to `end_ms`, newest first. `get` answers one query."""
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
