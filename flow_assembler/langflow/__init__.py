"""The two ways from Langflow to the queue: a plugin that sees saves, and its REST API for what that missed."""
