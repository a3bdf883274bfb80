"""A run in words, tables and figures: the verdict, and the page that holds it."""
