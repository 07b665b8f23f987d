"""Our plugin for Langflow (`plugin.py` puts its parts together), and a reader of Langflow's REST API for `warm`."""
