"""Workers under random faults, and a verifier that judges their output. `python -m tests.chaos --help`."""
