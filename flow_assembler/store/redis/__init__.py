"""How an operation gets to Redis and back, whatever it is about."""
