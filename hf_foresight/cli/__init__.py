"""The `hf-foresight` command. Each subcommand's module imports its heavy parts only when it runs."""

import argparse
import atexit
import gc
import importlib
import logging
import os
import signal
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

from safetensors import SafetensorError

from .. import __version__
from ..errors import InputError
from ..ranks import rank

_COMMANDS = ("align", "train", "score", "symmetrize", "phrases", "lexicon", "project", "show", "push")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see --help)\n")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="hf-foresight", description="Which words of a sentence and its translation correspond.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in _COMMANDS:
        module = importlib.import_module(f"{__name__}.{name}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    return report_errors(lambda: arguments.run(arguments))


def report_errors(run: Callable[[], object]) -> int:
    """Show notes on stderr, turn an error that the user can act on into one line, and give the exit status."""
    notes, logger = logging.StreamHandler(), logging.getLogger("hf_foresight")
    notes.setFormatter(logging.Formatter("note: %(message)s"))
    logger.addHandler(notes)
    logger.setLevel(logging.INFO if rank() == 0 else logging.ERROR)
    gc.set_threshold(100_000)  # batches are many small lists without cycles, which the collector would scan in vain
    atexit.register(_skip_last_collection)
    try:
        run()
    except BrokenPipeError:  # the reader, such as `head`, has what it wanted
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except KeyboardInterrupt:
        return _fail("interrupted", 128 + signal.SIGINT)
    except InputError as error:
        return _fail(str(error))
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error))
    except SafetensorError as error:  # how it reports a full disk
        return _fail(str(error))
    except MemoryError:
        return _fail("out of memory")
    finally:
        logger.removeHandler(notes)
    return 0


def _skip_last_collection() -> None:
    """Python would collect all that numba and torch imported before it ends."""
    if "triton" not in sys.modules:  # it would report what is left as leaks
        gc.freeze()


def _fail(message: str, status: int = 1) -> int:
    print("hf-foresight: error:", " ".join(message.splitlines()), file=sys.stderr)
    return status
