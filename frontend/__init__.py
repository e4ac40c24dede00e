"""From a Python module to IR."""
