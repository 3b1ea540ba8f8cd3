"""The experiments of the TPT and TIFIM papers, repeated on the rivals and on the product."""
