"""The pipeline, its settings and its result."""
