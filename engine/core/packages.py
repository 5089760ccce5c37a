"""List a package's modules without importing them, for the registries that fill on demand."""

import os


def modules_under(package: str) -> list[str]:
    """Return the dotted names of all modules beneath one of the engine's packages, sorted."""
    root = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
    return sorted(
        os.path.relpath(os.path.join(folder, file[:-3]), root).replace(os.sep, ".")
        for folder, _, files in os.walk(os.path.join(root, *package.split(".")))
        for file in files
        if file.endswith(".py") and not file.startswith("_")
    )
