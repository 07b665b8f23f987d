"""Fixes in Langflow: a worker makes the preview, and Langflow's own routes save it."""
