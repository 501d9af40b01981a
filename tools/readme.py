"""Write the README from the site's front page, with links that start from the project's root."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
HEAD = "# tahi_nb\n\n<!-- Written from nbs/index.qmd by tools/readme.py. -->\n"


def readme() -> str:
    """The front page as GitHub shows it. Settings link to their file, since their page exists only on the site."""
    body = (ROOT / "nbs" / "index.qmd").read_text(encoding="utf-8").split("---\n", 2)[2]
    return HEAD + re.sub(r"\]\((?!\w+:|#)", "](nbs/", body).replace("nbs/reference/settings.qmd", "settings.ini")


if __name__ == "__main__":
    (ROOT / "README.md").write_text(readme(), encoding="utf-8")
