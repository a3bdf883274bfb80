"""The run folder, and the tables in it. docs/results.md describes them for users."""
