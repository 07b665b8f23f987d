"""Frozen values that all other parts share: the graph, outcomes, events, diagnostics, their codes, and errors."""
