"""See that the browser tests have a Chromium: one that is there, else Debian's, else Playwright's own."""

import os
import shutil
import subprocess
import sys


def main() -> None:
    """Install a browser unless one is found."""
    if os.environ.get("TAHI_CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser"):
        return
    if shutil.which("apt-get") and os.geteuid() == 0:
        script = "apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq chromium fonts-liberation"
        if subprocess.run(script, shell=True, check=False).returncode == 0 and shutil.which("chromium"):
            return
    if subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"], check=False).returncode:
        sys.exit("No Chromium could be found or installed. Install one, and put it on PATH or in TAHI_CHROMIUM.")


if __name__ == "__main__":
    main()
