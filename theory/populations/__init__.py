"""Where examples come from: the interface in `population`, and a folder or file for each kind."""
