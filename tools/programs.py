"""See that the tests have what they start: two browsers, the sandbox, a database server, a proxy and axe.

As root on Debian or Ubuntu, what is missing is installed. Elsewhere only the browser is, and the rest is named.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

FRONTEND = Path(__file__).resolve().parent.parent / "frontend"


def missing() -> list[str]:
    """The Debian packages whose programs are not here."""
    found = {
        "chromium": os.environ.get("TAHI_CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser"),
        "firefox-esr": shutil.which("firefox-esr") or shutil.which("firefox"),
        "bubblewrap": shutil.which("bwrap") or sys.platform != "linux",
        "postgresql": shutil.which("pg_ctl") or any(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl")),
        "nginx-light": shutil.which("nginx") or Path("/usr/sbin/nginx").exists(),
        "openssl": shutil.which("openssl"),
    }
    return [package for package, here in found.items() if not here]


def main() -> None:
    """Install what is missing and can be."""
    if missing() and shutil.which("apt-get") and os.geteuid() == 0:
        quiet = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
        subprocess.run(["apt-get", "update", "-qq"], check=False)
        subprocess.run(["apt-get", "install", "-y", "-qq", *missing(), "fonts-liberation"], env=quiet, check=False)
    playwright = [sys.executable, "-m", "playwright", "install", "chromium"]
    if "chromium" in missing() and subprocess.run(playwright, check=False).returncode:
        sys.exit("No Chromium could be found or installed. Install one, and put it on PATH or in TAHI_CHROMIUM.")
    if lacking := [package for package in missing() if package != "chromium"]:
        print(f"Some tests will be skipped or fail without: {', '.join(lacking)}.", file=sys.stderr)
    if not (FRONTEND / "node_modules" / "axe-core").exists() and (npm := shutil.which("npm")):
        subprocess.run([npm, "ci", "--no-audit", "--no-fund"], cwd=FRONTEND, check=True)


if __name__ == "__main__":
    main()
