"""`--interactive`: show each fix, and ask."""

import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from torchfix import engine
from torchfix.api.rules import Context
from torchfix.model.changes import Change
from torchfix.model.credentials import masked
from torchfix.model.findings import Finding, Outcome
from torchfix.model.wording import display_name
from torchfix.output.patch import patch
from torchfix.output.plain import Stream

_PROMPT = b"Apply? [y]es, [n]o, [a]ll in this file, [d]one with this file, [q]uit: "


class Review:
    def __init__(self, stream: Stream, fix: Callable[..., Outcome]) -> None:
        self._fix = fix
        self._stream = stream
        self._answer = ""
        self._accepted: set[tuple[Path, Finding]] = set()
        self._declined: set[tuple[Path, str]] = set()  # The files and names of sets.

    def fix(
        self, source: bytes, context: Context, withheld: Mapping[str, str] | None = None
    ) -> Outcome:
        """With `withheld` the file has been reviewed, and the answers stand."""
        if withheld:

            def as_before(findings: Sequence[Finding], _: Sequence[Change]) -> bool:
                return (context.path, findings[0]) in self._accepted

            return self._fix(source, context, as_before, withheld)
        if self._answer == "q":
            return engine.check(source, context)
        self._answer = ""
        return self._fix(source, context, partial(self._approve, context))

    def _approve(
        self, context: Context, findings: Sequence[Finding], changes: Sequence[Change]
    ) -> bool:
        sets = {member.together for member in changes[0].members}
        shares = {(path, s.name) for s in sets for path in (context.path, *dict(s.parts))}
        if self._declined.isdisjoint(shares) and self._is_wanted(context, findings, changes):
            self._accepted.add((context.path, findings[0]))
            return True
        self._declined |= shares
        return False

    def _is_wanted(
        self, context: Context, findings: Sequence[Finding], changes: Sequence[Change]
    ) -> bool:
        if self._answer not in ("a", "d", "q"):
            if all(change.old == change.new for change in changes):
                return True  # An accepted fix on the same statement has already covered it.
            for finding in findings:
                self._stream.finding(display_name(context.path), finding)
            for change in changes:
                self._show(patch(change, context.project.label(change.path)))
            remarks = [remark for f in findings for remark in (f.note, f.warning, f.caveat)]
            parts = {path for member in changes[0].members for path, _ in member.together.parts}
            if others := ", ".join(sorted(map(display_name, parts - {context.path}))):
                remarks.append(f"it is made only if you also accept its part in {others}")
            for remark in dict.fromkeys(filter(None, remarks)):
                self._stream.line(remark, "yellow")
            self._answer = self._ask()
        return self._answer in ("y", "a")

    def _show(self, diff: bytes) -> None:
        """This patch is only read, so it need not apply."""
        text = masked(diff.decode(errors="surrogateescape"))
        self._stream.patch(text.encode(errors="surrogateescape"))

    def _ask(self) -> str:
        while True:
            self._stream.raw(_PROMPT)
            answer = (sys.stdin.readline() or "q").strip().lower()  # End of input means quit.
            if answer in ("y", "yes", "n", "no", "a", "all", "d", "done", "q", "quit"):
                self._stream.line("")
                return answer[0]
