"""A spec: one module for each of its tables, and the `study` that several specs make.

Each table is a frozen dataclass. Its fields are the keys, and each is declared once, with what may
be written for it, its default, and the rule that derives it from other keys. A `resolution` works
those rules out. docs/spec.md describes the keys for users.
"""
