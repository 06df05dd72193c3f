"""Data collection designs. Each says how its samples become the distributions to link."""
