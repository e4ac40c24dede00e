"""`adcc check`: a compiled model against CPython, and its derivatives against finite differences."""
