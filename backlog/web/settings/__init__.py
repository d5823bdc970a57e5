"""Settings: one module for each section, and one entry for each in `sections`."""
