"""Let ``python -m genepanel`` stand for the command."""

from genepanel.app.cli import main

if __name__ == "__main__":
    main()
