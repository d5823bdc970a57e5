"""Measurements of real processes. See docs/performance.md and docs/reliability.md."""
