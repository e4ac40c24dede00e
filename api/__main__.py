"""`python -m adcc` is the `adcc` command."""

from adcc.cli.main import main

if __name__ == "__main__":
    main(prog_name="adcc")
