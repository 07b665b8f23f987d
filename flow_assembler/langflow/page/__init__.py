"""The pages that show authors their verdicts. They need no script, and nothing but their own HTML."""
