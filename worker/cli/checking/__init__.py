"""What `check` and `fix` do beyond one flow's assembly: what fails the gate, and how many flows go quickly."""
