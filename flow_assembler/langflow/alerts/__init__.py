"""Tells people when a flow that could run no longer can, and when it can again."""
