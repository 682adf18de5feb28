"""`python -m caveat.cli`, which is how the server starts a retraining."""

import sys

from caveat.cli.main import main

sys.exit(main())
