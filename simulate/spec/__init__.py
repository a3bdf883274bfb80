"""The spec: its keys, how people may write them, and how they resolve to one exact experiment."""
