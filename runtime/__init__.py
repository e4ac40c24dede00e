"""What is linked into each library, and what loads one from Python."""
