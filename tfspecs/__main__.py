"""`python -m tfspecs`."""

from tfspecs.cli import main

raise SystemExit(main())
