"""Build the site into `_docs/`, and check its links.

nbdev's processors turn each notebook into a page, and Quarto renders the pages. Quarto and lychee, the link checker,
are taken from PATH, or else installed beside the project from conda-forge with micromamba.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import typer
import yaml
from docs_pages import NBS, ROOT, linked, notebook_page
from docs_reference import commands_page, layers, library_page, settings_page, sidebar_section, signatures_page
from fastcore.nbio import write_nb

from tahi_nb.cli.main import app

STAGE, SITE = ROOT / "_proc", ROOT / "_docs"


def stage() -> None:
    """Copy `nbs/` to the stage, ready for Quarto, and complete the pages that are written from the code."""
    shutil.rmtree(STAGE, ignore_errors=True)
    # The tutorials' own folder is left out, since following them leaves studies in it.
    shutil.copytree(NBS, STAGE, ignore=shutil.ignore_patterns(".*", "*.ipynb", "nbdev.yml", "tutorials"))
    (STAGE / "tutorials").mkdir()
    fronts = {}
    for pattern in ("tutorials", *(f"{layer}/**" for layer in layers())):
        for page in sorted(path.relative_to(NBS) for path in NBS.glob(f"{pattern}/*.ipynb")):
            if not any(part.startswith(".") for part in page.parts):
                write_nb(notebook := notebook_page(page), STAGE / page)
                fronts[page] = notebook.frontmatter_
    site = yaml.safe_load((NBS / "_quarto.yml").read_text(encoding="utf-8"))
    site["website"]["sidebar"]["contents"][-1]["contents"] += [sidebar_section(Path(name), fronts) for name in layers()]
    (STAGE / "_quarto.yml").write_text(yaml.safe_dump(site, sort_keys=False), encoding="utf-8")
    for path in STAGE.glob("*/*.md"):
        text = linked(path.read_text(encoding="utf-8"), path.relative_to(STAGE))
        path.write_text(re.sub(r"\A# (.+)", lambda h: f"---\ntitle: {json.dumps(h[1])}\n---", text), encoding="utf-8")
    written = {
        "library": library_page(fronts),
        "settings": settings_page((ROOT / "settings.ini").read_text(encoding="utf-8")),
        "commands": commands_page(typer.main.get_command(app)),
        "signatures": signatures_page(),
    }
    for name, text in written.items():
        with (STAGE / "reference" / f"{name}.qmd").open("a", encoding="utf-8") as file:
            file.write(f"\n{text}\n")


def program(name: str, oldest: str) -> list[str]:
    """The command that starts `name`, which is installed first if it is not on PATH."""
    if shutil.which(name):
        return [name]
    if not shutil.which("micromamba"):
        sys.exit(f"The site needs {name} {oldest} or later. Install it, or install micromamba, which will fetch it.")
    home = ROOT / f".{name}-env"
    if not (home / "bin" / name).exists():
        create = ["micromamba", "create", "-y", "-q", "-p", home, "-c", "conda-forge", f"{name}>={oldest}"]
        subprocess.run(create, check=True)
    # conda-forge's Quarto looks for its native HTML parser where it was built, and falls back on a slow one.
    return ["micromamba", "run", "-p", str(home), "sh", "-c", 'QUARTO_DENO_DOM=$DENO_DOM_PLUGIN exec "$@"', "sh", name]


def build(page: str | None) -> None:
    """Render the whole site, or one `page` into the site that is there."""
    quarto = program("quarto", "1.7")
    stage()
    if page:
        found = [path for path in STAGE.glob(f"{page}.*") if path.suffix in (".ipynb", ".md", ".qmd")]
        page = str(found[0].relative_to(STAGE)) if found else sys.exit(f"There is no page nbs/{page}.")
    if subprocess.run([*quarto, "render", *([page] if page else [])], cwd=STAGE, check=False).returncode:
        sys.exit("Quarto failed. Its output is above.")
    if not page:
        shutil.rmtree(SITE, ignore_errors=True)
    elif SITE.exists():
        (STAGE / "_docs" / "search.json").unlink(missing_ok=True)  # it knows this page alone
        if Path(page).stem != "index":
            (STAGE / "_docs" / "index.html").unlink(missing_ok=True)  # a redirect to it
    shutil.copytree(STAGE / "_docs", SITE, dirs_exist_ok=True)
    print("The site is in _docs/. Read it with `python3 -m http.server -b 127.0.0.1 -d _docs`.")


def check() -> None:
    """Follow every link, anchor and image within the site. Each page must be in the sidebar, and need no network."""
    if not (SITE / "index.html").exists():
        sys.exit("There is no site to check. Run `make docs`.")
    lychee = [*program("lychee", "0.20"), "--offline", "--include-fragments", "--no-progress", "--no-ignore"]
    front = (SITE / "index.html").read_text(encoding="utf-8")
    # lychee can lose its place in a script, and then passes what follows. So it must first find faults in a real page.
    with tempfile.TemporaryDirectory() as folder:
        planted = '<a href="gone.html"></a><a href="index.html#gone"></a><img src="gone.png"></main>'
        Path(folder, "index.html").write_text(front.replace("</main>", planted), encoding="utf-8")
        ran = subprocess.run([*lychee, "index.html"], cwd=folder, capture_output=True, text=True, check=False)
    if not (ran.returncode and all(name in ran.stdout for name in ("gone.html", "#gone", "gone.png"))):
        sys.exit(f"lychee did not report the broken links that were planted for it.\n{ran.stderr}")
    pages = [path.relative_to(SITE).as_posix() for path in SITE.rglob("*.html") if "site_libs" not in path.parts]
    if subprocess.run([*lychee, "--root-dir", str(SITE), *pages], cwd=SITE, check=False).returncode:
        sys.exit("The site has broken links. They are listed above.")
    if lost := [page for page in pages if f'href="./{page}"' not in front]:
        sys.exit(f"Add these to the sidebar in _quarto.yml: {', '.join(lost)}.")
    fetching = re.compile(r'<(?:script|link|img)\b[^>]*(?:src|href)="(?:https?:)?//')
    if remote := [page for page in pages if fetching.search((SITE / page).read_text(encoding="utf-8"))]:
        sys.exit(f"These pages load something from another site: {', '.join(remote)}.")
    print(f"The links of {len(pages)} pages hold.")


def main() -> None:
    """Run the action named on the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["build", "check"])
    parser.add_argument("page", nargs="?", help="build this page alone, such as core/events")
    arguments = parser.parse_args()
    if arguments.action == "check":
        return check()
    return build(arguments.page)


if __name__ == "__main__":
    main()
