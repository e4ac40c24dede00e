"""`getattr` with a default and `hasattr`, for an attribute that the model's own code computes."""

from __future__ import annotations

from typing import Any

GENERIC = True


def attribute_or(owner: Any, name: str, default: Any) -> Any:
    try:
        return getattr(owner, name)
    except AttributeError:
        return default


def has_attribute(owner: Any, name: str) -> bool:
    try:
        getattr(owner, name)
    except AttributeError:
        return False
    return True
