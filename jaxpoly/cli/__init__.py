"""The `jaxpoly` command."""

import argparse
import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence

from jaxpoly import __version__
from jaxpoly.cli import explore, fit, invert, predict, study

_BETWEEN_COLLECTIONS = 200_000  # new objects


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="jaxpoly", description="Polynomial and ridge regression.")
    parser.add_argument("--version", action="version", version=f"jaxpoly {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, module in {
        "study": study,
        "fit": fit,
        "predict": predict,
        "invert": invert,
        "explore": explore,
    }.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        command.set_defaults(execute=module.execute)
        module.add_options(command)
    options = parser.parse_args(arguments)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: print(f"warning: {message}", file=sys.stderr)
            options.execute(options)
    except KeyboardInterrupt:
        print("jaxpoly: interrupted; earlier files are unchanged", file=sys.stderr)
        return 130
    except BrokenPipeError:  # the reader, such as head, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ValueError, TypeError, OSError, MemoryError, ModuleNotFoundError) as error:
        print(f"jaxpoly: error: {str(error) or 'out of memory'}", file=sys.stderr)
        return 1
    return 0


def run() -> None:
    """The entry point. It owns its process, so it may change global settings."""
    os.environ["MPLBACKEND"] = "Agg"
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # λ on a console that lacks it
    # Most objects here belong to libraries and live to the end. Searching them for garbage, and
    # again on the way out, would take a fifth of a command's time.
    gc.freeze()
    gc.set_threshold(_BETWEEN_COLLECTIONS)
    status = main()
    gc.freeze()
    sys.exit(status)
