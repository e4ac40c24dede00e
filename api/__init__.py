"""What `import adcc` gives."""
