"""Scripts that measure speed, memory and statistical targets. See docs/benchmarks.md."""
