"""Starting the daemon at login."""

import sys
from pathlib import Path

from gate.system.home import Home


def unit_path(home: Home) -> Path:
    if sys.platform == "darwin":
        return Path.home() / "Library/LaunchAgents/trigger-gate.plist"
    return Path.home() / ".config/systemd/user/gate.service"


def is_installed(home: Home) -> bool:
    return unit_path(home).exists()
