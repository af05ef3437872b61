"""Says whether a copy is to be kept in memory, where thousands of small files are made and removed four times as fast.

Many systems keep all of /tmp there. On the others, gate does it only for a copy that should stay small.
"""

import os
import sys
import tempfile
from pathlib import Path

from gate.checks.options import Check
from gate.workspace.survey import Survey

FOLDER = Path("/dev/shm").resolve()
FEWEST_FILES = 2000  # With fewer, there is nothing to gain.
MOST_BYTES = 512 << 20
LEAST_FREE = 4 << 30  # For what the probe writes, and for the owner's own programs.
_PAGE = 4096  # Each file takes up whole pages.


def suits(survey: Survey, check: Check) -> bool:
    """Only a mounted copy has its dependencies elsewhere, and a sandbox in which other copies are out of sight."""
    files = len(survey.found.files)
    installs_afresh = check.setup and not survey.dependencies  # What goes into a folder that is there goes to the disk.
    is_small = survey.size + files * _PAGE <= MOST_BYTES and not installs_afresh
    is_ours_to_choose = tempfile.gettempdir() == "/tmp"
    return survey.mounted and files >= FEWEST_FILES and is_small and is_ours_to_choose and has_room()


def has_room() -> bool:
    if sys.platform != "linux" or not FOLDER.is_dir():
        return False
    import psutil

    about = os.statvfs(FOLDER)
    free = min(about.f_bavail * about.f_frsize, psutil.virtual_memory().available)
    return free >= LEAST_FREE and not about.f_flag & os.ST_NOEXEC  # The project's scripts must be able to run.
