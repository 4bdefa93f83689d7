"""`python -m qpgd_np` is the `qpgd` command."""

import sys

from qpgd_np.cli import main

if __name__ == "__main__":
    sys.exit(main())
