"""What the benchmarks share: running, interleaving, summarising and storing."""
