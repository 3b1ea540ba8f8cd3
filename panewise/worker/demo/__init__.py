"""`demo`: events, a broker, the worker and the view, in one process."""
