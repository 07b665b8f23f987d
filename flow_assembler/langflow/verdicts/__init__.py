"""A flow's whole verdict: `judge.py` works it out, and `publisher.py` notices when it changes."""
