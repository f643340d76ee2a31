"""A real apiserver and real client releases on this machine, for the demo, the tests and the benchmarks."""
