"""Find the source file that the user means by the end of its path."""

from __future__ import annotations

import linecache
import os
import sys

from engine.core import provenance
from tfrepl.debugger.breakpoints import Line
from tfrepl.source.functions import imported_paths
from tfrepl.source.project import Project
from tfrepl.workspace.run_control import RunControl
from tfrepl.workspace.state import Workspace


def script_files(workspace: Workspace) -> list[str]:
    """The user's files that have been loaded, the script, and those that it will import."""
    script = workspace.part(RunControl).script
    if script is None:
        return []
    main = source_file(workspace, script.name)
    imported = [source_file(workspace, path) for path in imported_paths(main)] if main else []
    own = (file for file in (main, *imported) if file and provenance.is_users_file(file))
    return list({os.path.realpath(file): file for file in Project(own).files}.values())


def source_file(workspace: Workspace, name: str) -> str | None:
    """One that has been run, if there is one, and else one beside the script or on the path."""
    wanted = Line(name, 1)
    known = (file for file in list(linecache.cache) if provenance.is_users_file(file))
    if found := next((file for file in known if wanted.is_in(file, range(1, 2))), None):
        return found
    script = workspace.part(RunControl).script
    folders = ["", *([os.path.dirname(script.name)] if script else []), *sys.path]
    paths = (os.path.abspath(os.path.join(folder, name)) for folder in folders)
    return next(filter(os.path.isfile, paths), None)
