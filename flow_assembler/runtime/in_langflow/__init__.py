"""What the plugin changes in, and asks of, the Langflow that it is loaded in."""
