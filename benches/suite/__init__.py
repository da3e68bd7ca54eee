"""The benchmarks, one to a module. A docstring's first line is shown in the list of names."""
