"""A worker's health, probes, metrics and logs."""
