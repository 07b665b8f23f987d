"""Confines a child with the kernel's own means, which need no privilege. See docs/operate/security.md."""
