"""Real servers as local processes, for the tests and the benchmarks."""
