"""The rounds of `torchfix upgrade`, and the page that ends them."""
