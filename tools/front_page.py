"""Write the site's front page from the README, whose links start from the project's root."""

from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
HEAD = "---\ntitle: tahi_nb\n---\n\n<!-- Written from README.md by tools/front_page.py. -->\n"


def front_page() -> str:
    """The README without its title, and with the site's links."""
    body = (ROOT / "README.md").read_text(encoding="utf-8").partition("\n")[2]
    return HEAD + body.replace("](nbs/", "](").replace("](settings.ini)", "](reference/settings.qmd)")


if __name__ == "__main__":
    (ROOT / "nbs" / "index.qmd").write_text(front_page(), encoding="utf-8")
