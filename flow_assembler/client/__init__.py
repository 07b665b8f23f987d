"""The two clients, their deliveries, and the calls that take several steps."""
