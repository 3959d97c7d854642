"""Runs the engine over many files, so that whatever goes wrong costs one file."""

import contextlib
import gc
import os
import signal
import stat
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path

from torchfix.analysis.parsing import MAX_DEPTH, TOO_DEEP, check_size, size_limit
from torchfix.api.rules import AnyRule, Context, Rule
from torchfix.model.errors import SourceError
from torchfix.model.findings import Finding, Outcome
from torchfix.project.project import Project
from torchfix.run.discovery import Target

Action = Callable[[bytes, Context], Outcome]

_BATCH = 16  # Files per message to a worker. Fewer than this are not worth starting one.

# A larger file can nest deeply enough to crash a parser, so it is only read in a worker.
_MAX_BYTES_IN_PROCESS = 160_000

_RECURSION_LIMIT = 10 * MAX_DEPTH  # LibCST takes several frames for each level.

_NEW_OBJECTS = 100_000  # That are still there when a file is done, before a collection.
_COLLECTIONS_BEFORE_OLDER = 4

project_at = cache(Project)


def context_for(target: Target, from_stdin: bool = False) -> Context:
    path, settings, root, rules = target
    return Context(path, settings, project_at(root, rules.library), from_stdin, rules.all())


def closing_remarks(
    rules: Iterable[AnyRule], fixable: Iterable[tuple[Target, Finding]]
) -> list[str]:
    contexts = defaultdict(list)
    for target, finding in fixable:
        contexts[finding.name].append(context_for(target))
    remarks = (r.summary(contexts[r.name]) for r in rules if isinstance(r, Rule) and r.summary)
    return list(filter(None, remarks))


def prepare_process() -> None:
    sys.setrecursionlimit(_RECURSION_LIMIT)
    # Most trees are freed as their file ends. A collection before that would only go over them.
    gc.set_threshold(50 * _NEW_OBJECTS)


@contextlib.contextmanager
def as_guest() -> Iterator[None]:
    """As `prepare_process`, but only for a block, in a process that is not ours."""
    usual, was_collecting = sys.getrecursionlimit(), gc.isenabled()
    sys.setrecursionlimit(max(usual, _RECURSION_LIMIT))
    gc.disable()
    try:
        yield
    finally:
        sys.setrecursionlimit(usual)
        if was_collecting:
            gc.enable()


def run_one(action: Action, target: Target, stdin: bytes | None = None) -> Outcome:
    _collect_garbage()
    try:
        source = read_source(target.path) if stdin is None else stdin
        return action(source, context_for(target, stdin is not None))
    except SourceError as error:
        return Outcome(error=str(error))
    except RecursionError:
        return Outcome(error=TOO_DEEP)
    except Exception as error:
        return Outcome(error=f"internal error, please report it: {type(error).__name__}: {error}")


def _collect_garbage() -> None:
    new_objects, *collections = gc.get_count()
    if new_objects > _NEW_OBJECTS:
        young, middle = (count >= _COLLECTIONS_BEFORE_OLDER for count in collections)
        gc.collect(2 if middle else 1 if young else 0)


def read_source(path: Path) -> bytes:
    try:
        if not stat.S_ISREG((status := path.stat()).st_mode):  # Opening a pipe would wait for ever.
            raise SourceError("cannot read: it is not a regular file")
        with path.open("rb") as file:
            limit = size_limit(path.suffix.lower())
            # `read` sets aside as much memory as it is asked for.
            source = file.read(min(limit, status.st_size or limit) + 1)
    except OSError as error:
        is_dangling = isinstance(error, FileNotFoundError) and os.path.islink(path)
        cause = "it is a link to nothing" if is_dangling else error.strerror
        raise SourceError(f"cannot read: {cause}") from error
    check_size(source, path.suffix.lower())
    return source


def run_all(action: Action, targets: Sequence[Target], jobs: int) -> Iterator[Outcome]:
    """One outcome for each target, in order."""
    if (jobs == 1 or len(targets) <= _BATCH) and all(map(_is_small, targets)):
        yield from (run_one(action, target) for target in targets)
        return
    done = 0
    while done < len(targets):
        for outcome in _until_a_worker_dies(action, targets[done:], jobs, _BATCH):
            yield outcome
            done += 1
        # The culprit is in a batch that was under way. Alone in a worker, it shows itself.
        suspects = min(done + _BATCH, len(targets))
        while done < suspects:
            for outcome in _until_a_worker_dies(action, targets[done:suspects], 1, 1):
                yield outcome
                done += 1
            if done < suspects:
                yield Outcome(error=f"its worker process died; it may be {TOO_DEEP}")
                done += 1


def _is_small(target: Target) -> bool:
    try:
        return os.path.getsize(target.path) <= _MAX_BYTES_IN_PROCESS
    except OSError:
        return True


def _until_a_worker_dies(
    action: Action, targets: Sequence[Target], jobs: int, batch: int
) -> Iterator[Outcome]:
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    pool = ProcessPoolExecutor(min(jobs, -(-len(targets) // batch)), initializer=_prepare_worker)
    try:
        yield from pool.map(partial(run_one, action), targets, chunksize=batch)
    except BrokenProcessPool:
        return
    finally:
        pool.shutdown(cancel_futures=True)


def _prepare_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    prepare_process()


def _end_with_parent() -> None:
    from multiprocessing import parent_process

    if parent := parent_process():
        parent.join()
        os._exit(1)
