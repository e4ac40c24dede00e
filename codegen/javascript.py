"""The JavaScript module that a WebAssembly library has in place of Python bindings."""

from __future__ import annotations

import json
import os
from importlib.resources import files
from typing import Any
from urllib.parse import quote

_ENTRY = """
const MANIFEST = {manifest};

/**
 * The library's functions, by name. `source` is its URL, relative to this file, or its bytes or compiled module.
 * `print` takes the text that the model prints.
 */
export function load(source = {url}, {{ print = usualPrint() }} = {{}}) {{
  return open(MANIFEST, source, print);
}}
"""


def javascript_text(manifest: dict[str, Any], library: str) -> str:
    """`library` is the name of the file beside it."""
    loader = (files("adcc.runtime") / "loader.mjs").read_text(encoding="utf-8")
    return loader + _ENTRY.format(manifest=json.dumps(manifest), url=json.dumps(f"./{quote(os.fsencode(library))}"))
