"""For one machine with no setup: the private Redis and the temporary worker."""
