"""The service and its command line: decode, cut panes, slide, encode, commit."""
