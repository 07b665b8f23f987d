"""The only code that imports lfx: it builds classes, constructs components and restores graphs."""
