"""The stages of a Dockerfile as jobs, with the defaults of its `ARG`s."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from torchfix.api import TextFile
from torchfix.api.project_files import Located, unreadable
from torchfix_codemods.jobs import scripts
from torchfix_codemods.jobs.job import Job, Workspace

_WORD = r"""(?:"(?:\\.|[^"\\])*"|'[^']*'|\\.|[^\s"'\\])+"""
_INSTRUCTION = r"(?m)^[ \t]*([A-Za-z]+)[ \t]+((?:ESCAPE[ \t]*\n(?:[ \t]*(?:#.*)?\n)*|.)*)"
_HEREDOC = r"""\d*<<(-?)["']?([^<"']+)["']?"""


class _Document(NamedTuple):
    name: str
    body: Located


def stages(file: TextFile, workspace: Workspace) -> Iterator[Job]:
    job = before_stages = Job(workspace)
    named: dict[str, Job] = {}
    for keyword, rest, documents in _instructions(file.text):
        words = [word for word in rest.findall(_WORD) if not word.text.startswith("--")]
        if keyword == "FROM" and words:
            if re.search(r"\{[{%]", rest.text):
                raise unreadable(rest.text, "")
            if job is not before_stages:
                yield job
            image = Located.join(scripts.fields(before_stages, words[0]))
            job = Job(workspace)
            if parent := named.get(image.text.lower()):
                job.inherit(parent)
            else:
                job.use_image(image)
            named[words[-1].text.lower() if len(words) > 2 else ""] = job
        elif keyword == "ENV" and words and "=" not in words[0].text:
            value = rest[len(words[0].text) :].strip()
            job.set_variable(words[0].text, job.expand(value.without("[\"']")))
        elif keyword in ("ARG", "ENV"):
            for word in words:
                if not scripts.assign(job, word) and word.text in before_stages.variables:
                    job.variables[word.text] = before_stages.variables[word.text]
        elif keyword == "RUN":
            job.directory = ""
            scripts.run(job, _script(rest, documents))
        elif keyword in ("COPY", "ADD") and "--from" not in rest.text and words[1:]:
            _copy(job, words, documents)
    yield job


def _copy(job: Job, words: list[Located], documents: list[_Document]) -> None:
    *sources, target = (job.expand(word).text.strip("[]\"',") for word in words)
    is_folder = target.endswith(("/", ".")) or len(sources) > 1
    for document in documents:
        job.write(document.name if is_folder else target, job.expand(document.body))
    if not documents and not is_folder and "." in sources[0].rpartition("/")[2][1:]:
        job.copied[target.rpartition("/")[2]] = sources[0]


def _instructions(text: str) -> Iterator[tuple[str, Located, list[_Document]]]:
    escape = "`" if re.match(r"(?i)(#.*\n){0,2}# *escape *= *`", text) else r"\\"
    pattern = re.compile(_INSTRUCTION.replace("ESCAPE", escape))
    whole, position = Located.whole(text), 0
    while match := pattern.search(text, position):
        position = match.end()
        rest = whole.group(match, 2).without(rf"{escape}[ \t]*\n(?:[ \t]*(?:#.*)?\n)*")
        keyword, documents = match[1].upper(), []
        has_heredoc = keyword in ("RUN", "COPY", "ADD", "ONBUILD") and "<<" in rest.text
        for word in rest.findall(_WORD) if has_heredoc else ():
            if heredoc := re.fullmatch(_HEREDOC, word.text):
                tabs = r"\t*" if heredoc[1] else ""
                last = re.compile(rf"(?m)^{tabs}{re.escape(heredoc[2])} *$|\Z").search(
                    text, position
                )
                assert last
                documents.append(_Document(heredoc[2], whole[position + 1 : last.start()]))
                position = last.end()
        yield keyword, rest, documents


def _script(rest: Located, documents: list[_Document]) -> Located:
    rest = rest.without(r"^(?:--\S+\s+)+")
    if documents and re.fullmatch(r"<<\S+\s*", rest.text):  # The document is the script.
        body = documents[0].body
        return Located("") if re.match(r"#!(?!.*sh\b)", body.text) else body
    if documents:
        ended = (part for name, body in documents for part in (body, Located(f"{name}\n")))
        return Located.join([rest, Located("\n"), *ended])
    if re.match(r'\[\s*"', rest.text):  # The JSON form: as words, its strings mean the same.
        return rest.without(r'^\[|(?<="),(?=\s+")|\]\s*$').sub(
            r'(?<="),(?=")', lambda _: Located(" ")
        )
    return rest
