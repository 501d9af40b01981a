"""A study's own anywidget modules, as a panel and as a page, in both hosts."""

import pytest
from lab import VIEWPORT, chromium, jupyterlab
from playwright.sync_api import expect
from serving import Server, Tab

import tahi_nb as tahi
from serve.test_server import BRIEF

expect.set_options(timeout=120_000)

COUNTER = """
export default {
  render({ model, el }) {
    const button = el.appendChild(document.createElement("button"));
    const draw = () => (button.textContent = `${model.get("count")} doubts in ${model.get("draft")?.length ?? "no"}`);
    model.on("change:count", draw);
    model.on("change:draft", draw);
    button.onclick = () => {
      model.set("count", model.get("count") + 1);
      model.set("ready", true);
      model.save_changes();
      model.send({ type: "doubt", about: "Quince orchard" });
    };
    draw();
  },
};
"""


@pytest.fixture
def study(make_study):
    pages = {"serve.at_start": "Doubts, broken", "arm.baseline.panels": "doubts", "study.arms": "baseline, context"}
    (folder := (study := make_study(BRIEF | pages)).folder / "widgets").mkdir()
    (folder / "Doubts.js").write_text(COUNTER)
    (folder / "Doubts.json").write_text('{"title": "Your doubts", "count": 0, "ready": false}')
    (folder / "Doubts.css").write_text(".tahi-own button { font-weight: 900; }")
    (folder / "broken.js").write_text("export function render() { throw new Error('No canvas'); }")
    (folder / "broken.json").write_text('{"ready": false}')
    return study


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


@pytest.mark.browser
def test_a_module_is_a_page_and_a_panel_in_both_hosts(study, tmp_path):
    (folder := tmp_path / "lab").mkdir()
    with Server(study) as server, chromium() as browser, browser.new_page(viewport=VIEWPORT) as page:
        page.set_default_timeout(120_000)
        page.goto(server.link("p01", arm="baseline"))
        button(page, "I agree to take part").click()
        expect(button(page, "0 doubts in no")).to_have_css("font-weight", "900")
        expect(button(page, "Go on")).to_be_disabled()
        button(page, "0 doubts in no").click()
        page.reload()
        expect(button(page, "1 doubts in no")).to_be_visible()
        button(page, "Go on").click()
        expect(page.get_by_role("alert")).to_contain_text("could not be shown")
        button(page, "Go on").click()
        button(page.get_by_role("region", name="Your doubts"), "0 doubts in 0").click()
        study.session("p01").edit("Bees.")
        expect(button(page, "1 doubts in 5")).to_be_visible()
        expect(page.get_by_label("Save state")).to_have_text("Saved")
        page.screenshot(path=tmp_path / "panel.png")

        with jupyterlab(folder) as lab:
            lab.open(page, "own", f"import tahi_nb as tahi\ntahi.Study({str(study.folder)!r}).session('p01')")
            button(page, "1 doubts in 5").click()
            expect(button(page, "2 doubts in 5")).to_be_visible()
            expect(page.get_by_label("Save state")).to_have_text("Saved")
    assert study.widget_events()[["widget", "occasion", "name"]].values.tolist() == [
        *(["doubts", "start", name] for name in ("change", "doubt", "passed")),
        *(["broken", "start", name] for name in ("failed", "passed")),
        *(["doubts", "", name] for name in ("change", "doubt") * 2),
    ]


def test_its_events_are_registered_exported_and_withdrawn_like_the_rest(study):
    def holders(folder):
        return [path.name for path in folder.rglob("*.*") if path.is_file() and b"Lisbon" in path.read_bytes()]

    study.freeze()
    with Server(study) as server:
        tabs = [Tab(server.link(name, arm=arm)) for name, arm in (("p01", "baseline"), ("p02", "context"))]
        for tab in tabs:
            for name in ("consent", "proceed", "proceed"):
                tab.act(name)
        assert [[panel["title"] for panel in tab.view["task"]["panels"]] for tab in tabs] == [["Your doubts"], []]
        assert "no panel" in tabs[1].act("widget_module", kind="ask", widget="doubts")["error"]

    for tab_key in ("once", "once"):
        with Server(study) as server:
            tab, target = Tab(server.link("p01")), study.session("p01").id
            note = {"type": "act", "key": tab_key, "target": target, "name": "widget"}
            assert "error" not in tab.send(
                note | {"args": {"widget": "doubts", "name": "note", "data": {"id": "Lisbon"}}}
            )
            large = {"key": "large", "args": {"widget": "doubts", "name": "note", "data": "x" * 100_001}}
            assert "limit" in tab.send(note | large)["error"]
    assert study.widget_events().query("name == 'note'")["data"].tolist() == [{"id": "Lisbon"}]
    assert holders(study.export(formats=["csv"])) and not holders(study.export(formats=["csv"], redact=["Lisbon"]))
    study.withdraw("p01")
    assert holders(study.folder) == []

    (study.folder / "widgets/Doubts.js").write_text(COUNTER + "// changed")
    assert study.deviations()["part"].tolist() == ["widgets"]
    assert len(list(study.folder.glob("own_code/*/widgets/Doubts.js"))) == 2


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("Doubts.js", 'import * as d3 from "https://esm.sh/d3";', "Bundle it"),
        ("Doubts.json", "[]", "not a JSON object"),
    ],
)
def test_a_widget_that_cannot_load_is_refused_before_anyone_comes(study, file, text, message):
    (study.folder / "widgets" / file).write_text(text)
    with pytest.raises(tahi.TahiError, match=message):
        Server(study).start()
