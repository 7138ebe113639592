"""An OpenID Connect provider on loopback, in an environment of its own: it needs an older Authlib than ARK's."""

import os
import subprocess
import sys
from contextlib import contextmanager

from tests.support.client import wait_for
from tests.support.services import free_port, is_listening, program

_PACKAGES = ("--with", "authlib==1.6.5", "oidc-provider-mock==0.3.4")


@contextmanager
def open_id_provider():
    port, uv = free_port(), os.environ.get("UV") or program("uv")
    command = [uv, "tool", "run", "--quiet", "--python", sys.executable, *_PACKAGES, "--port", str(port)]
    with subprocess.Popen([*command, "--require-nonce", "true"], stdout=subprocess.DEVNULL) as process:
        try:
            wait_for(lambda: process.poll() is not None or is_listening(port), timeout=300, what="the provider")
            assert process.poll() is None, "the provider did not start"
            yield f"http://localhost:{port}"
        finally:
            process.terminate()
