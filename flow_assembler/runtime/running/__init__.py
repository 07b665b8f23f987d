"""Restores a cached graph for a run: its tweaks, variables and pauses."""
