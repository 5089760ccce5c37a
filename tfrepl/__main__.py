"""`python -m tfrepl`."""

from tfrepl.cli import main

raise SystemExit(main())
