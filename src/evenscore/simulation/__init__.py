"""Simulation: populations with a known equating, the runner, its measures and the studies."""
