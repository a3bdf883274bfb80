"""What is trained: the interface in `model`, and a folder for each kind of student."""
