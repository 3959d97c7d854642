"""What is not PyTorch's, but has to move with it: Python, other packages and machines."""
