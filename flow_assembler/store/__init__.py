"""The only code that talks to Redis. `keys` lists every key; `operations` says how a call is written and run."""
