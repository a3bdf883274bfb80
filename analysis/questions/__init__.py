"""What is read off a summary. Each question gives a table of numbers, which the report words."""
