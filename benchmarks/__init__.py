"""`make bench` and `make endurance`. docs/performance.md describes the method. Linux only."""
