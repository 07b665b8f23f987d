"""Constructs components in order to judge them: their faults, and the live inspections."""
