"""The intermediate representation, and all that knows nothing of derivatives."""
