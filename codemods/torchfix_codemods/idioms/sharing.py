"""Which other code sees what a fix edits."""

import ast
from collections.abc import Collection
from os.path import commonpath
from pathlib import Path

from torchfix.api import Context, Module, Project


def directory_of_users(context: Context) -> Path:
    """Where to look for code that relies on a file: its sub-project, and any that imports it."""
    project = context.project
    if (own := project.sub_project(context.path)) == project.root:
        return own
    return project.kept(_directory_of_users, context.path)


def _directory_of_users(project: Project, path: Path) -> Path:
    directory, users, seen = project.sub_project(path), [path], {path}
    for user in users:
        directory = Path(commonpath([directory, project.sub_project(user)]))
        if directory == project.root:  # In a monorepo, thousands of others may be left.
            break
        fresh = [each for each in project.importers(user) if each not in seen]
        seen.update(fresh)
        users += fresh
    return directory


def is_shared(module: Module, node: ast.AST, takers: Collection[ast.AST]) -> bool:
    """False only if it lies in a taker, or gets there through variables that nothing else reads."""
    tree, pending = module.tree, [node]
    for current in pending:
        if any(link.child in takers for link in tree.links(current)):
            continue
        if any(isinstance(link.parent, ast.Call) for link in tree.links(current)):
            return True
        match statement := tree.statement(current):
            case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
                scope, neighbours = tree.scope(statement), module.neighbours
                is_offered = (
                    scope is tree.root and neighbours and neighbours.is_used_by_importers(name)
                )
                if is_offered or isinstance(scope, ast.ClassDef):
                    return True
                reads = (use for use in module.uses(name) if tree.contains(scope, use))
                pending += [use for use in reads if use not in pending]
            case _:
                return True
    return False
