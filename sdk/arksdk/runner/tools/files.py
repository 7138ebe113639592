"""Three tools confined to one directory."""

from pathlib import Path, PureWindowsPath
from typing import Annotated

from pydantic import Field

from arksdk.runner.failures import BadArguments
from arksdk.runner.tools.base import Tool
from arksdk.runner.tools.functions import from_function

MOST_BYTES = 100_000
MOST_ENTRIES = 50

RelativePath = Annotated[str, Field(description="Relative to the working directory", max_length=1000)]


def confine(root: Path, path: str) -> Path:
    """Where the path really leads, symbolic links followed, provided that it is inside and not hidden."""
    # Read the Windows way, which knows both separators, drives and shares.
    written = PureWindowsPath(path)
    try:
        target = (root / path).resolve()
    except (OSError, RuntimeError, ValueError):
        raise BadArguments("path_refused", "That is not a usable path.") from None
    if written.anchor or ".." in written.parts or not target.is_relative_to(root):
        raise BadArguments("path_refused", "The path must be relative, and stay inside the working directory.")
    if any(part.startswith(".") for part in (*written.parts, *target.relative_to(root).parts)):
        raise BadArguments("path_refused", "Hidden files and directories are off limits.")
    return target


def file_tools(directory: Path) -> list[Tool]:
    root = directory.resolve()

    def file_read(path: RelativePath) -> str:
        """Read the contents of a local file."""
        target = confine(root, path)
        if not target.is_file():  # a pipe or a device would block
            raise BadArguments("not_found", f"There is no file {path}.")
        with target.open("rb") as file:
            return file.read(MOST_BYTES).decode("utf-8-sig", errors="replace").strip("\n") or "(empty file)"

    def file_list(path: RelativePath = ".") -> str:
        """List the files in a local directory or folder."""
        target = confine(root, path)
        if not target.is_dir():
            raise BadArguments("not_found", f"There is no directory {path}.")
        entries = sorted(entry for entry in target.iterdir() if not entry.name.startswith("."))
        names = [entry.name + ("/" if entry.is_dir() else "") for entry in entries[:MOST_ENTRIES]]
        if len(entries) > MOST_ENTRIES:
            names.append(f"({len(entries) - MOST_ENTRIES} more)")
        return "\n".join(names) or "(empty directory)"

    def file_write(path: RelativePath, content: str) -> str:
        """Save content to a local file, creating or overwriting it."""
        target = confine(root, path)
        if target.exists() and not target.is_file():
            raise BadArguments("path_refused", f"{path} is not a file.")
        target.parent.mkdir(parents=True, exist_ok=True)
        return f"Wrote {target.write_bytes(content.encode(errors='replace'))} bytes to {path}."

    return [
        from_function(function, write=function is file_write, vet=lambda given: confine(root, given.get("path", ".")))
        for function in (file_read, file_list, file_write)
    ]
