"""From equated scores to what is reported: scale scores and cut scores."""
