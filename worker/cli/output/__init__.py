"""What the commands print: text, JSON and diagrams."""
