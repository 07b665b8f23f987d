"""Measurements on real processes. docs/explain/performance.md holds the figures."""
