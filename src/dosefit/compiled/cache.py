"""Numba's disk cache, made so that a damaged or unwritable one only costs a compilation."""

import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys
from numba.core.serialize import dumps


class _CheckedFiles(IndexDataCacheFile):  # type: ignore[misc]
    """Each entry holds its key and a checksum: damaged machine code would crash, or be wrong."""

    def save(self, key: Any, data: Any) -> None:
        entry = dumps((key, data))
        super().save(key, (entry, zlib.crc32(entry)))

    def load(self, key: Any) -> Any:
        with suppress(Exception):  # unpickling damaged bytes can raise anything
            entry, checksum = super().load(key)
            if zlib.crc32(entry) == checksum:
                saved_key, data = pickle.loads(entry)
                # Two processes that compile at once can give one file name to different entries.
                return data if saved_key == key else None
        return None

    def _load_index(self) -> Any:
        with suppress(Exception):
            return super()._load_index()
        return {}


class CheckedCache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first import its whole compiler, which takes longer than most commands' work.
        # Compiled code needs only the runtime, provided that it hashes no strings.
        rtsys.initialize(context)
        return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # such as a full disk
            super().save_overload(signature, compiled)
