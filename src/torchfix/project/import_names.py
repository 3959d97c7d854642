"""The names that a file imports, as far as its text shows without parsing it."""

import re

_IMPORT = re.compile(r"import\b *(\((?:[^)#]|#.*)*|[^\n;#]*)")
_FROM = re.compile(r"\bfrom\b([\w. ]+)$")
_DOT = re.compile(r" *\. *")
_NAME = re.compile(r"\w[\w.]*|\*")
_LONGEST_FROM = 200


def names_in_imports(source: bytes) -> list[str]:
    """All that `Scopes.imported_names` would hold, and some more from strings and comments."""
    text = source.decode(errors="replace").replace("\r\n", "\n").replace("\r", "\n")
    text = text.replace("\\\n", " ").replace("\t", " ").replace("\f", " ")
    names: set[str] = set()
    for match in _IMPORT.finditer(text):
        head = text[max(match.start() - _LONGEST_FROM, 0) : match.start()].rpartition("\n")[2]
        origin = _FROM.search(head) if head else None
        package = origin[1].replace(" ", "") if origin else ""
        if package.strip("."):
            package += "."
        listed = match[1] if origin else _DOT.sub(".", match[1])
        names.update([package + name for name in _NAME.findall(listed)])
    return sorted(names)
