"""PyTorch knowledge that is too long to sit in a rule's own file."""
