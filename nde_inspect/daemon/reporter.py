"""The process in which the daemon has its report written: `python -m nde_inspect.daemon.reporter RUN`."""

import sys

from nde_inspect.publishing import publish_report
from nde_inspect.record import Run
from nde_inspect.results import NdeError

if __name__ == "__main__":
    try:
        with Run(sys.argv[1]) as run:
            publish_report(run)
    except (NdeError, OSError) as error:
        sys.exit(f"The report was not written: {error}")
