"""Keeps a flow's code out of the worker: the fork server, its children, and their owner's side of both."""
