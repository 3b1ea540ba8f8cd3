"""Panes in, itemsets out. Everything here works on arrays alone."""
