"""`python -m panewise` is the `panewise` command."""

from panewise.worker.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
