"""The algorithms that the two papers describe or compare themselves with, as printed and not as tuned."""
