"""The bootstrap, and comparisons between equatings."""
