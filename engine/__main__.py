"""`python -m engine` is the `eyewall` command. torchrun starts it this way."""

from engine.cli.main import main

if __name__ == "__main__":
    main()
