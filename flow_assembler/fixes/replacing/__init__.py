"""Puts an installed component in the place of a saved one, with all that its author had set."""
