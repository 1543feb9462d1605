"""Arguments, progress bars and exit codes: the only code that prints.

Each command is a module with `add_arguments(parser)` and `execute(args)`, which returns the exit
status and imports what does the work, so that --help loads no numerical library.
"""

import argparse
import atexit
import gc
import glob
import io
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from bgsub import __version__
from bgsub.cli import compare, live, run, score
from bgsub.cli.console import FAILED, INTERRUPTED, warn
from bgsub.errors import BgsubError
from bgsub.io.camera.address import without_secrets
from bgsub.jobs.cores import share_cores
from bgsub.threads import budget

COMMANDS = {"run": run, "live": live, "compare": compare, "score": score}


def main(arguments: Sequence[str] | None = None) -> int:
    """Carry out a command line, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A file's name can be any bytes.
    words = sys.argv[1:] if arguments is None else arguments
    args = _parser().parse_args([match for word in words for match in _expand_glob(word)])
    share_cores(budget())
    atexit.register(gc.freeze)  # Skips a slow garbage collection of numba's objects at exit.
    on_terminate = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        return int(COMMANDS[args.command].execute(args))
    except BgsubError as error:
        warn(str(error))
        return FAILED
    except MemoryError:
        warn("out of memory; try a smaller --scale")
        return FAILED
    except KeyboardInterrupt:
        warn("interrupted")
        return INTERRUPTED
    finally:
        signal.signal(signal.SIGTERM, on_terminate)


def _expand_glob(word: str) -> list[str]:
    """Match * and ?, which the shells of Windows leave to the program. Brackets stay literal."""
    if os.path.lexists(word):
        return [word]
    return sorted(glob.glob(word.replace("[", "[[]"))) or [word]  # noqa: PTH207 (may be absolute)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """The message quotes the wrong argument, which may be a URL with a password."""
        super().error(without_secrets(message))


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="bgsub", description="Split video into its background and what moves.")
    parser.add_argument("--version", action="version", version=f"bgsub {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in COMMANDS.items():
        purpose = (module.__doc__ or "").partition("\n")[0]
        module.add_arguments(commands.add_parser(name, help=purpose, description=purpose))
    return parser
