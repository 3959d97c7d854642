"""Everything that a rule may import. `docs/extending.md` shows it in use."""

from torchfix.analysis.arguments import (
    argument_values,
    bind,
    default_of,
    positional_names,
    remove_argument,
    unpacked,
)
from torchfix.analysis.control import Condition, always_exits, is_exit
from torchfix.analysis.definitions import Ancestry, ancestry, defined, definitions, named
from torchfix.analysis.functions import (
    callers,
    definition,
    enclosing_class,
    executed,
    given_for,
    lineage,
    method,
    passed,
    stored_on_self,
)
from torchfix.analysis.imports import (
    Spelling,
    add_import,
    import_beside,
    is_exported,
    move_import,
    spell,
)
from torchfix.analysis.index import bound_name
from torchfix.analysis.module import Code, Frame, Module, Referent, words
from torchfix.analysis.scopes import Binding
from torchfix.analysis.traced import traced_line
from torchfix.analysis.tree import (
    Function,
    arms,
    dotted,
    end,
    is_none,
    is_try,
    last_name,
    start,
    string,
)
from torchfix.analysis.triggers import TRACED, Uses
from torchfix.analysis.values.answers import Values, argument, values
from torchfix.analysis.values.model import Value
from torchfix.analysis.values.objects import fields
from torchfix.analysis.values.options import destination
from torchfix.analysis.values.tracer import Tracer
from torchfix.analysis.values.variables import Change
from torchfix.api.rules import STALE_NOQA, Context, Rule, TextRule
from torchfix.config.forms import Option
from torchfix.config.images import OwnImage
from torchfix.formats.disk import exists, glob, is_directory, is_file, resolved
from torchfix.formats.source_files import is_notebook, source_suffix
from torchfix.formats.text_file import TextFile
from torchfix.model.edits import (
    AddArgument,
    AddImport,
    Edit,
    Embed,
    ExtendList,
    ExtendTuple,
    GatherArguments,
    InsertAfter,
    InsertBefore,
    InsertInFile,
    PrependArgument,
    RemoveDecorator,
    RemoveItem,
    RemoveStatement,
    Replace,
    ReplaceText,
    SetKeyword,
    Span,
    Unwrap,
    UseSquareBrackets,
    WrapInCall,
    WrapInWith,
)
from torchfix.model.errors import SourceError, Templated
from torchfix.model.facts import Facts
from torchfix.model.findings import Finding
from torchfix.model.reports import Fix, NoFix, Remark, Report, Unprovable
from torchfix.model.sets import Together
from torchfix.model.severities import Severity
from torchfix.model.traces import Event, TracedPlace
from torchfix.model.versions import Declaration, Library, Release, release
from torchfix.model.wording import abridged
from torchfix.project.listing import list_files
from torchfix.project.neighbours import open_file
from torchfix.project.project import Project

__all__ = [
    "STALE_NOQA",
    "TRACED",
    "AddArgument",
    "AddImport",
    "Ancestry",
    "Binding",
    "Change",
    "Code",
    "Condition",
    "Context",
    "Declaration",
    "Edit",
    "Embed",
    "Event",
    "ExtendList",
    "ExtendTuple",
    "Facts",
    "Finding",
    "Fix",
    "Frame",
    "Function",
    "GatherArguments",
    "InsertAfter",
    "InsertBefore",
    "InsertInFile",
    "Library",
    "Module",
    "NoFix",
    "Option",
    "OwnImage",
    "PrependArgument",
    "Project",
    "Referent",
    "Release",
    "Remark",
    "RemoveDecorator",
    "RemoveItem",
    "RemoveStatement",
    "Replace",
    "ReplaceText",
    "Report",
    "Rule",
    "SetKeyword",
    "Severity",
    "SourceError",
    "Span",
    "Spelling",
    "Templated",
    "TextFile",
    "TextRule",
    "Together",
    "TracedPlace",
    "Tracer",
    "Unprovable",
    "Unwrap",
    "UseSquareBrackets",
    "Uses",
    "Value",
    "Values",
    "WrapInCall",
    "WrapInWith",
    "abridged",
    "add_import",
    "always_exits",
    "ancestry",
    "argument",
    "argument_values",
    "arms",
    "bind",
    "bound_name",
    "callers",
    "default_of",
    "defined",
    "definition",
    "definitions",
    "destination",
    "dotted",
    "enclosing_class",
    "end",
    "executed",
    "exists",
    "fields",
    "given_for",
    "glob",
    "import_beside",
    "is_directory",
    "is_exit",
    "is_exported",
    "is_file",
    "is_none",
    "is_notebook",
    "is_try",
    "last_name",
    "lineage",
    "list_files",
    "method",
    "move_import",
    "named",
    "open_file",
    "passed",
    "positional_names",
    "release",
    "remove_argument",
    "resolved",
    "source_suffix",
    "spell",
    "start",
    "stored_on_self",
    "string",
    "traced_line",
    "unpacked",
    "values",
    "words",
]
