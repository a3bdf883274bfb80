"""Choosing a network from a table's examples. It takes arrays, and knows of no spec or file."""
