"""What the installed lfx ships, and the id of the environment. Nothing here imports lfx, which takes seconds."""
