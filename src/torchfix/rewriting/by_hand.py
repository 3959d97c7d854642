"""Keeping a statement that was laid out by hand aligned, and within the line length."""

from torchfix.rewriting.tokens import CLOSING, OPENING, Line

_BREAKS_BEFORE = ("if", "else", "for", "and", "or")
_MAX_TRIES = 6


def realigned(old: Line, new: Line) -> Line:
    """Lines that were aligned with an opening bracket follow it, and take those they hold along."""
    offsets: dict[int, int] = {}  # From its bracket, by the column where a line started.
    for token in old.tokens:
        if not token.starts_line or token.bracket is None:
            continue
        column = len(token.margin) - len(old.indent)
        distance = len(token.margin) - len(old.head(token.bracket))
        if not old.is_visual(token.bracket):  # For when an edit puts new brackets around it.
            offsets.setdefault(column, 1)
        elif distance > 0 or (distance == 0 and token.text in CLOSING):
            offsets[column] = distance
    laid = Line(list(new.tokens))
    for index, token in enumerate(new.tokens):
        bracket, offset = token.bracket, offsets.get(len(token.margin) - len(new.indent))
        if (
            not token.starts_line
            or bracket is None
            or "\t" in token.margin.removeprefix(new.indent)
        ):
            continue
        if offset is not None and new.is_visual(bracket):
            laid.tokens[index] = token.at(_at_column(new, len(laid.head(bracket)) + offset))
        else:
            laid.tokens[index] = token.at(_shifted(token.margin, new, laid, bracket))
    return laid


def broken(line: Line, limit: int, unit: str) -> Line:
    """With more breaks, so that it fits; as it is if none would do.

    Later arguments go under the first. If that leaves no room, all move to a hanging indent.
    """
    body = line.body_start
    brackets = [
        index
        for index, token in enumerate(line.tokens[: _first_beyond(line, 0, limit)])
        if token.text in OPENING
        and index >= body
        and line.is_visual(index)
        and line.tokens[index + 1].text not in CLOSING
    ]
    brackets.sort(key=lambda index: (_depth(line, index), -index))
    tries = [line, *(_hanging(line, bracket, unit) for bracket in brackets[:_MAX_TRIES])]
    filled = [_filled(each, limit) for each in tries]
    fitting = [each for each in filled if not each.long_lines(limit)]
    return min(fitting, key=_awkwardness, default=line)


def _filled(line: Line, limit: int) -> Line:
    """Breaks each long line at its last outermost comma that leaves a head which fits."""
    done, body = 0, line.body_start
    while (over := _first_beyond(line, done, limit)) is not None:
        places = []
        for index in range(over, body, -1):
            token = line.tokens[index]
            if token.starts_line:
                break
            is_item = line.tokens[index - 1].text == "," and token.text not in CLOSING
            if token.bracket is not None and (is_item or token.text in _BREAKS_BEFORE):
                if not token.text.startswith("#"):
                    places.append((_depth(line, index), not is_item, -index))
        if not places:
            break
        done = -min(places)[2]
        bracket = line.tokens[done].bracket
        assert bracket is not None
        margin = line.margin(_first_item(line, bracket))
        if line.is_visual(bracket):
            margin = _at_column(line, len(line.head(bracket)) + 1)
        line = _with_break(line, done, margin)
    return line


def _first_item(line: Line, bracket: int) -> int:
    return bracket + 1 + line.tokens[bracket + 1].text.startswith("#")


def _hanging(line: Line, bracket: int, unit: str) -> Line:
    code = [token.text for token in line.tokens if not token.text.startswith("#")]
    is_header = code[-1] == ":" and line.margin(bracket) == line.indent  # Or it looks like a body.
    margin = line.margin(bracket) + unit * (2 if is_header else 1)
    laid = _with_break(line, bracket + 1, margin)
    for index, token in enumerate(line.tokens):
        if token.starts_line and token.bracket == bracket:
            closes = token.text in CLOSING
            laid = _with_break(laid, index, line.margin(bracket) if closes else margin)
    return laid


def _with_break(line: Line, index: int, margin: str) -> Line:
    tokens = list(line.tokens)
    tokens[index] = tokens[index].at(margin)
    moved = realigned(line, Line(tokens))
    moved.tokens[index] = tokens[index]
    return moved


def _first_beyond(line: Line, first: int, limit: int) -> int | None:
    column = 0
    for index, token in enumerate(line.tokens):
        text = (token.gap + token.text).expandtabs(4)
        column = len(text.rpartition("\n")[2]) + (0 if "\n" in text else column)
        if column > limit and index >= first:
            return index
    return None


def _depth(line: Line, index: int) -> int:
    depth, bracket = 0, line.tokens[index].bracket
    while bracket is not None:
        depth, bracket = depth + 1, line.tokens[bracket].bracket
    return depth


def _awkwardness(line: Line) -> tuple[int, int, int]:
    """Breaks that move next to nothing, then the depth of the deepest, then their number."""
    breaks = [index for index, token in enumerate(line.tokens) if token.starts_line]
    needless = sum(
        before.text in OPENING and token.starts_line and after.text in CLOSING
        for before, token, after in zip(line.tokens, line.tokens[1:], line.tokens[2:], strict=False)
    )
    return needless, max((_depth(line, index) for index in breaks), default=0), len(breaks)


def _at_column(line: Line, column: int) -> str:
    return line.indent + " " * (column - len(line.indent))


def _shifted(margin: str, before: Line, after: Line, bracket: int) -> str:
    """A hanging line moves with the line that opens its bracket."""
    old, new = before.margin(bracket), after.margin(bracket)
    return new + margin.removeprefix(old) if margin.startswith(old) else margin
