"""`python -m dosefit`."""

from dosefit.cli import main

if __name__ == "__main__":
    main()
