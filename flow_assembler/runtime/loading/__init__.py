"""From a component's source to its class."""
