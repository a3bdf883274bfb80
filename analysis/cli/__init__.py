"""The command `rbfcurves`. Nothing slow is imported before it is needed, so --help is instant."""

import atexit
import gc
import logging
import os
from collections.abc import Sequence

from analysis.cli.console import complain, prepare_streams
from analysis.cli.parser import make_parser

INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command with these arguments, or else the process's own, and give its exit status."""
    prepare_streams()
    options = vars(make_parser().parse_args(arguments))
    atexit.register(gc.freeze)  # or the last collection takes a third of a second, to no purpose
    logging.basicConfig(format="warning: %(message)s")
    try:
        from analysis.cli.commands import dispatch

        return dispatch(options.pop("command"), options)
    except KeyboardInterrupt:
        complain("\nstopped; a sweep keeps what had finished, and the same command goes on from it")
        os._exit(INTERRUPTED)  # a normal exit would wait for a thread that is still compiling
