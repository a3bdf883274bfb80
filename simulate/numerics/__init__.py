"""Compiled primitives, each written by hand because a library call is too slow in a kernel."""
