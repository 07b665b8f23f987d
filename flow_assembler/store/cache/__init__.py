"""What outlives a job: cache entries, constructed vertices and latest pointers."""
