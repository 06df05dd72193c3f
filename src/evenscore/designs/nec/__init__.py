"""Nonequivalent groups with covariates, and the ways of adjusting for them."""
