"""The tools, by subject. A docstring here is the description that a model reads."""
