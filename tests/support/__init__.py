"""What the tests and the benchmarks share in process: flows to try, and lfx as the oracle."""
