"""The result streams, their consumers and their dead letters."""
