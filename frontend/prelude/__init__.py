"""NumPy, math and the built-ins, written in the language that adcc compiles."""
