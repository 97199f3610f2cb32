"""Two models on the same unseen rows, with an interval on each difference between them."""
