"""Runs in the image, and reports on it."""

import getpass
import importlib.metadata
import json
import os
import sys
import tempfile
from pathlib import Path

import trimtab.cli.run
import trimtab.manager  # noqa: F401

with tempfile.TemporaryFile():
    modules = [m for m in list(sys.modules.values()) if getattr(m, "__cached__", None)]
    settings = ["/etc/pip.conf", "/etc/apt/sources.list", "/run/secrets/pip.crt"]
    report = {
        "user": [os.getuid(), os.getgid(), getpass.getuser()],
        "packages": [f"{d.name}=={d.version}" for d in importlib.metadata.distributions()],
        "uncompiled": [m.__name__ for m in modules if not Path(m.__cached__).exists()][:10],
        "settings of the builder": [path for path in settings if Path(path).exists()],
    }
Path("/dev/termination-log").write_text(json.dumps(report))
