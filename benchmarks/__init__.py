"""Measurements on real processes. docs/performance.md holds the figures."""
