"""From IR to a library, its header and its bindings."""
