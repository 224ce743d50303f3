"""`python -m mhmm` is the `mhmm` command."""

import sys

from mhmm.cli import main

if __name__ == "__main__":
    sys.exit(main())
