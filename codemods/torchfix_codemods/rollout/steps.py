"""The seven steps, for one sub-project."""

import os
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from torchfix.api import source_suffix
from torchfix.api.plans import Place, Status, Step
from torchfix_codemods.checkpoints import Inspection
from torchfix_codemods.releases.table import reaches
from torchfix_codemods.releases.variables import NCCL_SWITCH
from torchfix_codemods.rollout import advice
from torchfix_codemods.rollout.evidence import Evidence
from torchfix_codemods.rollout.readers import FIRST_WRITER, MAX_OTHERS, Exchange
from torchfix_codemods.rollout.strict_warnings import REMEDIES, Setting
from torchfix_codemods.rollout.survey import Survey

COLUMNS = ("1 Python", "2 Pin", "3 Tests", "4 Loads", "5 Readers", "6 Canary", "7 Rest")
_PYTHON = ("TOR601",)
_INSTALL = ("TOR602", "TOR603", "TOR604", "TOR605", "TOR608")
_CHECKPOINTS = ("TOR501", "TOR521")
_NCCL = tuple(f"TOR{n}" for n in (502, 505, 510, 511, 512, 513, 514, 515, 516, 518, 606, 607))
_CLAIMED = {*_PYTHON, *_INSTALL, *_CHECKPOINTS, *_NCCL}  # Any other code is for the last step.
_NO_HOLD = ("TOR605", "TOR608")  # They are about the machine, and keep no torch old.
_HOLDS = {"TOR601": "Python", "TOR602": "a pin", "TOR604": "an index"}
_SOURCE = (".py", ".ipynb")
_WARN = ("TOR101", "TOR103", "TOR504")


class Steps:
    def __init__(
        self, survey: Survey, evidence: Evidence, exchange: Exchange, strictness: list[Setting]
    ) -> None:
        self._own = survey
        self._evidence = evidence
        self._exchange = exchange
        self._strictness = strictness
        self._off = evidence.switched_off(survey.directory)

    def all(self) -> list[Step]:
        unread = {place.path for place in self._own.unread}
        source = {p for p in unread if source_suffix(p) in _SOURCE or os.path.isdir(p)}
        project_files = {
            p for p in unread if source_suffix(p) not in _SOURCE or p.name == "setup.py"
        }
        return [
            self._finish(self._python(), _PYTHON, project_files),
            self._finish(self._install(), _INSTALL, project_files),
            self._finish(self._tests(), (), unread),
            self._finish(self._checkpoints(), _CHECKPOINTS, source),
            self._finish(self._readers_first(), (), unread),
            self._finish(self._canary(), _NCCL, unread),
            self._finish(self._rest(), sorted(self._off - _CLAIMED), source),
        ]

    def held_back(self) -> Iterator[tuple[str, Place]]:
        """Its own pins and Pythons, one from further up, and then those of its readers."""
        for code in (*_INSTALL, *_PYTHON):
            for place in self._own.found(code) if code not in _NO_HOLD else ():
                why = place.finding and place.finding.reason
                text = f"{place.text}; {why}" if why else place.text
                yield _kind_of_hold(code, place), place._replace(text=text)
        pin = self._own.old_pin
        if pin and pin.path and pin.path not in self._own.files:
            kind = "an image" if pin.kind == "image" else f"a {pin.kind}"
            yield kind, Place(pin.path, pin.line, f"`{pin.text}` is installed for its code too")
        for reader in self._exchange.left_behind_by(self._own):
            place, _, is_certain = self._exchange.holds[reader]
            verb, name = "keeps" if is_certain else "can keep", self._names([reader])
            text = f"{name} may read its checkpoints, and this line {verb} it on an older torch"
            yield "a reader", Place(place.path, place.line, text)

    def _finish(self, step: Step, codes: Sequence[str], unread: set[Path]) -> Step:
        """Adds the findings, and takes back a status that rests on what was not seen."""
        findings = self._own.found(*codes)
        if found := sorted({place.finding.code for place in findings if place.finding}):
            check = self._evidence.check_command(self._own.directory, found)
            step = step._replace(places=[*findings, *step.places], verify=[check, *step.verify])
        if off := sorted(self._off.intersection(codes)):
            step = step._replace(notes=[*step.notes, f"Switched off: {', '.join(off)}."])
        if any(place.needs_work for place in step.places):
            return step._replace(status="to do")
        if off or unread:
            return step._replace(status="unknown")
        return step._replace(advice=(), verify=()) if step.status == "none found" else step

    def _python(self) -> Step:
        target = self._own.target
        check, said = advice.python_check(target), advice.python(target)
        return Step(f"Python {target.oldest_python}", "verify", [], [check], [said])

    def _install(self) -> Step:
        notes = []
        if behind := self._exchange.left_behind_by(self._own):
            readers = self._names(behind)
            notes = [f"In production, do not move this pin ahead of {readers} (step 5)."]
        check = advice.torch_check(str(self._own.target))
        said = f"{advice.INSTALL} The default wheel's {self._own.target.cuda_needs}."
        return Step("The pin and a fresh install", "verify", [], [check], [said], notes)

    def _tests(self) -> Step:
        own, settings = self._own, self._strictness
        failing = [setting for setting in settings if setting.fails_ops]
        # Only a run shows which calls warn. Once the pin has moved, every run of the tests does.
        is_open = bool(own.facts["ops"]) and not own.is_on(str(own.target))
        places = [s.place()._replace(needs_work=is_open and s.fails_ops) for s in settings]
        said, notes = [], []
        if failing:
            said = [advice.OPS_WARNINGS, *dict.fromkeys(REMEDIES[s.form] for s in failing)]
            calls = {p.path: p for p in reversed(own.facts["ops"])}
            places += [p._replace(text=f"calls `{p.text}`") for p in reversed(calls.values())]
        elif settings:
            said = [advice.OPS_WARNINGS_PASS]
        if own.found(*_WARN) and any(setting.fails_deprecations for setting in settings):
            codes = ", ".join(code for code in _WARN if own.found(code))
            notes = [f"The places of {codes} in step 7 can warn too, so fix them first."]
        directory = self._evidence.name(own.directory)
        command = "python -m pytest"
        if directory != ".":
            command = f"(cd -- {shlex.quote(directory)} && {command})"
        status = _verify_if(own.has_tests or places)
        return Step("Tests", status, places, [command], said, notes)

    def _checkpoints(self) -> Step:
        own, target = self._own, str(self._own.target)
        hard_first = sorted(
            own.checkpoints.items(), key=lambda i: i[1].on(target).status == "loads"
        )
        # TOR501 is silent once every load allows what the files hold.
        is_allowed = bool(own.facts["load"]) and not own.found("TOR501")
        places = [_verdict(path, found, target, is_allowed) for path, found in hard_first]
        verdicts = [found.on(target) for found in own.checkpoints.values()]
        said = [advice.CHECKPOINTS]
        if not self._evidence.checkpoints:
            said.append(advice.NOT_INSPECTED)
        elif any(verdict.status != "loads" for verdict in verdicts):
            said.append(advice.VERDICTS)
        status = _verify_if(places or own.facts["load"])
        verify = [self._check(["TOR501"])] if own.facts["load"] and not own.found("TOR501") else []
        # `inspect` fails for a file that needs the allowlist, even once the code gives it.
        if places and all(verdict.status != "needs-allowlist" for verdict in verdicts):
            verify.append(self._evidence.inspect_command)
        return Step("Checkpoints", status, places, verify, said)

    def _readers_first(self) -> Step:
        own, exchange = self._own, self._exchange
        places, notes = exchange.places(own), []
        writers = exchange.writers_for(own) if exchange.is_left_behind(own) else []
        behind = exchange.left_behind_by(own)
        mutual = [other for other in behind if other in writers]
        if later := [writer for writer in writers if writer not in mutual]:
            cause = exchange.holds[own].cause
            notes.append(f"Upgrade this before {self._names(later)}, since {cause}.")
        if earlier := [reader for reader in behind if reader not in mutual]:
            notes.append(f"Upgrade {self._names(earlier)} first.")
        if mutual:
            notes.append(f"Upgrade this together with {self._names(mutual)}: both read and write.")
        said = [advice.READERS, *([advice.OTHER_READERS] if exchange.writes(own) else [])]
        check = advice.torch_check(FIRST_WRITER)
        return Step("Readers before writers", _verify_if(places), places, [check], said, notes)

    def _canary(self) -> Step:
        own = self._own
        reported = {(place.path, place.line) for place in own.found(*_NCCL)}
        starts = [p._replace(text=f"may start NCCL with `{p.text}`") for p in own.facts["group"]]
        if not starts and not own.facts["cpu-group"]:
            uses = {p.path: p for p in reversed(own.facts["collective"])}
            text = "uses `{}`, in a group that other code starts"
            starts = [p._replace(text=text.format(p.text)) for p in reversed(uses.values())]
        places = [p for p in own.launchers + starts if (p.path, p.line) not in reported]
        can_switch = reaches(own.target.latest, None, until="2.16")
        rollback = advice.ROLLBACK if can_switch else advice.NO_ROLLBACK
        said = [advice.CANARY, rollback, advice.FLIGHT_RECORDER]
        if not can_switch:
            places = [place for place in places if NCCL_SWITCH not in place.text]
        if any(p.finding and p.finding.name.endswith("not-loaded") for p in own.found("TOR505")):
            said.append(advice.ENV_FILES)
        return Step("A multi-GPU canary", _verify_if(places), places, [advice.NCCL_CHECK], said)

    def _rest(self) -> Step:
        places = [p for p in self._own.findings if p.finding and p.finding.code not in _CLAIMED]
        check = self._check([])
        return Step("Error handling and the rest", "none found", places, [check], [advice.REST])

    def _check(self, codes: Sequence[str]) -> str:
        return self._evidence.check_command(self._own.directory, codes)

    def _names(self, surveys: Sequence[Survey]) -> str:
        paths = [self._evidence.name(survey.directory) for survey in surveys[: MAX_OTHERS - 1]]
        names = ["the top-level project" if path == "." else f"`{path}`" for path in paths]
        more = " and others" if len(surveys) > len(names) else ""
        return f"{', '.join(names)}{more}"


def _kind_of_hold(code: str, place: Place) -> str:
    if place.path.suffix == ".lock":
        return "a lock"
    return "an image" if place.text.startswith("the image") else _HOLDS.get(code, "a package")


def _verify_if(applies: object) -> Status:
    return "verify" if applies else "none found"


def _verdict(path: Path, inspection: Inspection, target: str, is_allowed: bool) -> Place:
    verdicts = (f"{r} {v.status.replace('-', ' ')}" for r, v in inspection.verdicts.items())
    holds = "".join(f" with {kind} nested tensors" for kind in inspection.nested_tensors)
    verdict = inspection.on(target)
    text = f"{inspection.format} checkpoint{holds}: {', '.join(verdicts)}"
    return Place(
        path,
        None,
        f"{text}; {verdict.reason}" if verdict.reason else text,
        needs_work=verdict.status == "refused" or (verdict.status != "loads" and not is_allowed),
    )
