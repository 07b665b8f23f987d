"""A job as its producer, its worker and an operator see it."""
