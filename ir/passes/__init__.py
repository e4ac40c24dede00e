"""Transformations from IR to IR, one to a module."""
