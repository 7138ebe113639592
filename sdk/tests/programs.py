"""Runs small programs in processes of their own."""

import os
import subprocess
import sys
import textwrap


def start(folder, source, *args, name="app", prefix=(), **variables):
    path = folder / f"{name}.py"
    text = textwrap.dedent(source)
    if not path.exists() or path.read_text() != text:
        path.write_text(text)
    return subprocess.Popen(
        [*prefix, sys.executable, str(path), *map(str, args)],
        cwd=folder,
        env=os.environ | variables,
        text=True,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )


def finish(process):
    try:
        output, errors = process.communicate(timeout=180)
    finally:
        process.kill()
    assert process.returncode == 0, errors
    return output.strip()


def run(folder, source, *args, **options):
    return finish(start(folder, source, *args, **options))
