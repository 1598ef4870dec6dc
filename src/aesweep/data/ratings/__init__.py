"""Ratings of items by users, kept sparse, as what is left once user and item biases are taken out."""
