"""Confines a child with the kernel's own means, which need no privilege. docs/security.md says what that stops."""
