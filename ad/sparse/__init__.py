"""Sparse Jacobians: which entries a program can make non-zero, and their values from a few directions."""
