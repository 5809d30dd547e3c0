"""Web addresses, well typed or not, and how to show them without their token or secret."""

import os
import re
from urllib.parse import unquote

_KEY = r"(?:token|secret)\s?(?:=|%(?:25)*3D)"
_TOKEN = r"(?<![\w-])\w+-[0-9a-f]{16}(?![\w-]|\.\w)"  # as Nightscout issues them
_SCHEME = r"\s*([a-z]{2,}(?::/+|;/+|//)|https?:)"
_LOOKS_LIKE_ADDRESS = re.compile(
    rf"^{_SCHEME}|{_KEY}|{_TOKEN}|\.\w+(:\d+)?/?\?\w+=|@[\w.-]+(:\d+)?(/?$|/?\?|/api/)", re.I
)
_QUERY_VALUE = rf"{_KEY}(?!(?-i:TOKEN)\b)[^\s'\"]*"  # but not the placeholder in our own advice
_USER_AND_PASSWORD = r"(?<![^\s'\"(/])[^\s'\"(/]+(?:@|%40)(?=[\w.-]+[.:]\w)"
_SECRETS = re.compile(rf"{_QUERY_VALUE}|{_TOKEN}|{_USER_AND_PASSWORD}", re.I)


def is_url(path: str | os.PathLike[str]) -> bool:
    """Whether a path was meant as a web address, even if its scheme is missing or mistyped."""
    name = os.fspath(path)
    return not os.path.lexists(name) and _LOOKS_LIKE_ADDRESS.search(unquote(name)) is not None


def source_name(path: str | os.PathLike[str]) -> str:
    """The path as outputs show it: an address loses its query, token, user and password."""
    name = os.fspath(path)
    if not is_url(name):
        return name.encode(errors="replace").decode()
    name = unquote(name).strip()
    scheme = re.match(_SCHEME, name, re.I)
    rest = re.split(_KEY, name[scheme.end() :] if scheme else name, flags=re.I)[0]
    host_and_path = re.split(rf"[?#&\s]|{_TOKEN}", rest.rpartition("@")[2], flags=re.I)[0]
    prefix = re.sub(":/+", "://", scheme[1]) if scheme else ""
    return (prefix + host_and_path).encode(errors="replace").decode() or "(a token)"


def without_secrets(text: str) -> str:
    """For a message that repeats what the user typed, in whichever argument or option."""
    return _SECRETS.sub("...", text)
