"""Archives restore exactly, merge without loss, and are refused whole when they are damaged."""

import json
import threading
import zipfile

import pytest

import tahi_nb as tahi
from study.test_withdrawal import holders, until, work
from tahi_nb.core import events as ev
from tahi_nb.models.protocol import Reply
from tahi_nb.store.log import Cache, Log
from tahi_nb.study.links import Links
from tahi_nb.study.tables.progress import Watch
from tahi_nb.workspace.spending import metered

pytestmark = pytest.mark.filterwarnings("ignore:The restored settings")


def files(study):
    paths = (path for path in study.folder.rglob("*") if path.is_file() and not path.name.endswith(".lock"))
    kept = (path for path in paths if "study.db" not in path.name and path.parent.name not in ("archives", "private"))
    return {path.relative_to(study.folder).as_posix(): path.read_bytes() for path in kept}


def log(study):
    return study._workspace.log.read()


def with_adapter(study, name):
    workspace, arm = study._workspace, study.participants[name]
    body = ev.Updated(
        version=len(study.agent(name).updates) + 1, by="weights", adapter=workspace.new_adapter(name, arm)
    )
    workspace.log.append(ev.Event(participant=name, arm=arm, actor="adaptation", body=body))
    study.agent(name).adapter.mkdir(parents=True)
    (study.agent(name).adapter / "adapter_model.safetensors").write_bytes(study.folder.name.encode())


def test_a_restored_study_is_the_same_and_goes_on(make_study, tmp_path):
    (tmp_path / "hives.csv").write_text("hive,kg\nA,12\n")
    tasks = [tahi.Task(id=key, instruction=f"Describe hive {key}.", attachments=tmp_path / "hives.csv") for key in "ab"]
    study = make_study(tasks=tasks)
    work(study, "p01", "foxglove")
    with_adapter(study, "p01")
    token = Links(study._workspace).invite("p01")["p01"].split("/")[-2]
    (study.folder / ".env").write_text("KEY=sk-not-for-the-archive")
    archive = study.archive(tmp_path / "out" / "a.zip")
    with pytest.warns(UserWarning, match="agent.model = python:scripted:model"):
        copy = tahi.Study.restore(archive, tmp_path / "copy")
    assert log(copy) == log(study) and copy.sessions().equals(study.sessions())
    assert files(copy) == {name: data for name, data in files(study).items() if name != ".env"}
    assert dict(Cache(copy._workspace.database, "p01")) == dict(Cache(study._workspace.database, "p01"))
    assert holders(archive.parent, token, "sk-not") == []
    session = copy.session("p01")
    session.trigger()
    assert session.id == study.session("p01").id and session.draft and not study.session("p01").draft


def test_an_archive_taken_while_people_work_is_a_whole_earlier_state(study, tmp_path):
    stop = threading.Event()

    def talk(name):
        session = study.session(name)
        while not stop.wait(0.005):
            session.say("More.")

    busy = study.session("busy")
    busy.say("[brief]")
    busy.trigger(wait=False)
    threads = [threading.Thread(target=talk, args=(name,)) for name in ("a", "b")]
    [thread.start() for thread in threads]
    until(lambda: (now := busy.activity()) and now.text)
    archive = study.archive()
    stop.set()
    [thread.join() for thread in threads]
    copy = tahi.Study.restore(archive, tmp_path / "copy")
    assert log(copy) == log(study)[: len(log(copy))]
    assert copy.session("busy").state.running
    copy.agent("busy").wait()
    assert copy.session("busy").state.turns[-1].status == "done"


def test_merging_needs_new_ids_for_other_people_and_is_idempotent(make_study):
    mine, yours = make_study(name="mine"), make_study(name="yours")
    for study, word in ((mine, "foxglove"), (yours, "quillwort")):
        work(study, "p01", word)
        with_adapter(study, "p01")
    before = log(mine), files(mine)
    with pytest.raises(tahi.TahiError, match="someone else has or had the id p01"):
        mine.merge(yours.archive())
    assert (log(mine), files(mine)) == before

    assert list(mine.merge(yours.archive(), rename={"p01": "b01"}).events) == ["b01"]
    assert mine.agent("b01").context == yours.agent("p01").context
    for name, text in (("p01", b"mine"), ("b01", b"yours")):
        assert (mine.agent(name).adapter / "adapter_model.safetensors").read_bytes() == text
    theirs = mine.sessions().query("participant == 'b01'").reset_index(drop=True)
    assert theirs.drop(columns="participant").equals(yours.sessions().drop(columns="participant"))
    merged = log(mine), files(mine)
    assert mine.merge(yours.archive()).events == {} and (log(mine), files(mine)) == merged

    yours.session("p01").say("Later.")
    mine.exclude("b01", "Too quick.")
    assert mine.merge(yours.archive()).events == {"b01": 1}
    mine.withdraw("b01")
    assert holders(mine.folder, "quillwort") == [] and files(mine) == before[1]


def test_a_withdrawal_on_the_other_laptop_holds_here(make_study):
    mine, yours = make_study(name="mine"), make_study(name="yours")
    mine.session("p02").say("The p02 of this laptop.")
    yours.session("p01").say("Always name the quillwort.")
    mine.merge(yours.archive())
    yours.enrol("p02")
    [yours.withdraw(name) for name in ("p01", "p02")]
    assert [mine.merge(yours.archive()).withdrawn_there for _ in range(2)] == [1, 0]
    assert holders(mine.folder, "quillwort") == [] and list(mine.events()["kind"]).count("withdraw") == 2
    mine.session("p02").say("I am someone else, and still here.")


def test_one_person_cannot_go_on_in_two_copies(study, tmp_path):
    study.session("p01").say("First.")
    copy = tahi.Study.restore(study.archive(), tmp_path / "copy")
    copy.session("p01").say("There.")
    copy.session("p02").say("New.")
    study.session("p01").say("Here.")
    with pytest.raises(tahi.TahiError, match="p01 has gone on working in both"):
        study.merge(copy.archive())
    assert study.merge(copy.archive(), skip=["p01"]).events == {"p02": 3}


def test_a_turn_under_way_comes_with_a_later_archive(make_study):
    mine, yours = make_study(name="mine"), make_study(name="yours")
    session = yours.session("p01")
    session.say("[slow]")
    session.trigger(wait=False)
    assert "on a turn for p01" in str(mine.merge(yours.archive())) and not mine.session("p01").state.turns
    session.stop()
    yours.agent("p01").wait()
    mine.merge(yours.archive())
    assert [e.uid for e in mine.session("p01").state.events] == [e.uid for e in session.state.events]


def test_differences_are_named_and_need_accepting(make_study):
    mine = make_study(name="mine")
    settings = {"agent.temperature": 0.7, "agent.device": "cpu", "arm.extra.context": "yes"}
    yours = make_study(settings, [tahi.Task(id="spring", instruction="Other words.")], "yours")
    yours.session("p01").say("Hello.")
    with pytest.raises(
        tahi.TahiError, match=r"temperature is 0\.0 here and 0\.7 there; these tasks .* spring"
    ) as caught:
        mine.merge(yours.archive())
    assert "device" not in str(caught.value) and mine.participants == {}
    assert "Merged although" in str(mine.merge(yours.archive(), accept_differences=True))
    assert mine.session("p01").task.instruction == "Other words."
    configured = [event.body.digest for event in mine._workspace.log.read(["configure"])]
    assert configured[-2:] == [yours.settings.digest, mine.settings.digest]
    yours.enrol("p02", "extra")
    with pytest.raises(tahi.TahiError, match=r"no \[arm\.extra\]"):
        mine.merge(yours.archive(), accept_differences=True)


def test_a_merge_that_fails_at_the_end_leaves_nothing(make_study, monkeypatch):
    mine, yours = make_study(name="mine"), make_study(name="yours")
    yours.enrol("p01")
    with_adapter(yours, "p01")
    before, archive, extend = (log(mine), files(mine)), yours.archive(), Log.extend

    def full(self, events):
        extend(self, events)
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Log, "extend", full)
    with pytest.raises(tahi.TahiError, match="No space left"):
        mine.merge(archive)
    assert (log(mine), files(mine)) == before


def _with_file(name):
    def change(members):
        manifest = json.loads(members["tahi-archive.json"])
        manifest["files"].append(name)
        members |= {"tahi-archive.json": json.dumps(manifest).encode(), f"study/{name}": b"x"}

    return change


def _replacing(member, old, new):
    def change(members):
        assert old in members[member]
        members[member] = members[member].replace(old, new, 1)

    return change


DAMAGE = {
    "does not belong in a study": [_with_file(n) for n in ("../out.md", "/out.md", "people/../../out.md", "random.py")]
    + [_with_file(name) for name in ("adapters/a/b/adapter_model.bin", "people\\..\\..\\out.md", "private/links.json")],
    "lies outside the study": [
        _replacing("events.jsonl", b'"adapter":"', b'"adapter":"../../'),
        _replacing("study/tasks.jsonl", b'"attachments":[]', b'"attachments":["../notes.txt"]'),
    ],
    "not a plain file name": [_replacing("events.jsonl", b'"file":"draft.md"', b'"file":"../draft.md"')],
    "line 2": [_replacing("events.jsonl", b'"kind":"enrol"', b'"kind":"unheard_of"')],
    "lines, not": [lambda members: members.update({"events.jsonl": members["events.jsonl"].split(b"\n", 1)[1]})],
    "out of order": [_replacing("events.jsonl", b'"seq":2,', b'"seq":1,')],
    "upgrade tahi_nb": [_replacing("tahi-archive.json", b'"format": 2', b'"format": 3')],
    "no item named": [lambda members: members.pop("study/settings.ini")],
}


def test_damaged_archives_are_refused_whole(make_study, tmp_path):
    mine, yours = make_study(name="mine"), make_study(name="yours")
    yours.session("p01").edit("Bees hum.")
    with_adapter(yours, "p01")
    good, bad, before = yours.archive(), tmp_path / "bad.zip", (log(mine), files(mine))

    def refused(cause):
        for use in (lambda: mine.merge(bad), lambda: tahi.Study.restore(bad, tmp_path / "new")):
            with pytest.raises(tahi.TahiError, match=cause):
                use()
        assert (log(mine), files(mine)) == before
        assert sorted(path.name for path in tmp_path.iterdir()) == ["bad.zip", "mine", "yours"]

    for cause, change in ((cause, change) for cause, changes in DAMAGE.items() for change in changes):
        with zipfile.ZipFile(good) as source, zipfile.ZipFile(bad, "w") as target:
            change(members := {name: source.read(name) for name in source.namelist()})
            [target.writestr(name, data) for name, data in members.items()]
        refused(cause)
    data = good.read_bytes()
    for broken in (data[: len(data) // 2], data[:150] + bytes([data[150] ^ 255]) + data[151:]):
        bad.write_bytes(broken)
        refused("damaged")
    bad.write_text("participant,instruction\n")
    refused("not a study's archive")


def test_nothing_is_overwritten(study, tmp_path):
    (tmp_path / "thesis.zip").write_text("Years of work.")
    with pytest.raises(tahi.TahiError, match="not overwritten"):
        study.archive(tmp_path / "thesis.zip")
    with pytest.raises(tahi.TahiError, match="holds a study"):
        tahi.Study.restore(study.archive(), study.folder)
    assert study.archive() != study.archive()


def test_a_study_on_postgresql_merges_withdraws_and_restores(make_study, postgresql_url, tmp_path):
    study, other = make_study({"store.url": postgresql_url}), make_study(name="other")
    watch = Watch(study._workspace)
    work(study, "p01", "quillwort")
    other.session("p02").say("From the laptop.")
    assert [row["finished"] for row in watch.people()] == [1]
    assert study.merge(other.archive()).events == {"p02": 3}
    assert [row["finished"] for row in watch.people()] == [1, 0]
    assert holders(study.export(formats="jsonl"), "quillwort")
    study.withdraw("p01")
    copy = tahi.Study.restore(study.archive(), tmp_path / "copy")
    assert log(copy) == log(study) and list(copy.participants) == ["p02"] and (copy.folder / "study.db").exists()
    assert holders(tmp_path, "quillwort") == []


def test_an_archive_does_not_follow_a_link_that_a_running_script_made(study, tmp_path):
    (outside := tmp_path / "notes.txt").write_text("The researcher's own.")
    study.enrol("p01")
    (folder := study._workspace.personal("p01") / "sessions" / "one").mkdir(parents=True)
    (folder / "link.txt").symlink_to(outside)
    (folder / "linked").symlink_to(tmp_path, target_is_directory=True)
    (folder / "plain.txt").write_text("A result.")
    with zipfile.ZipFile(study.archive()) as archive:
        assert [name.rpartition("/")[2] for name in archive.namelist() if "people/" in name] == ["plain.txt"]


def spend(study, role, tokens):
    with metered(study._workspace, role, tokens) as count:
        count(Reply("", input_tokens=tokens))


@pytest.mark.parametrize("older", [0, 7])
def test_tokens_spent_in_any_copy_count_once(make_study, tmp_path, older):
    mine, other = make_study(name="mine"), make_study(name="other")
    for study in (mine, other) if older else ():
        Cache(study._workspace.database, "")["spent"] = json.dumps({"inducer": [older, 0, 0]})
    spend(mine, "agent", 100)
    fork = tahi.Study.restore(mine.archive(), tmp_path / "fork")
    for study, role, tokens in ((mine, "agent", 20), (fork, "agent", 3), (other, "verifier", 4000)):
        spend(study, role, tokens)
    for into, source in [(fork, other), (mine, fork), (mine, other), (other, mine), (mine, other)]:
        into.merge(source.archive())
    for study in (mine, other):
        assert study.tokens_spent().by_role == {"agent": 123, "verifier": 4000, "inducer": 2 * older}


def test_a_merge_says_whose_update_is_still_to_come(make_study):
    mine, theirs = make_study(name="mine"), make_study(name="theirs")
    session = theirs.session("p01")
    theirs._workspace.jobs.add("update", "p01", theirs.participants["p01"], session.id)
    assert "update was not done for b-p01" in str(mine.merge(theirs.archive(), prefix="b-"))


def test_a_restore_says_when_it_cannot_know_of_withdrawals(make_study, tmp_path, recwarn):
    (study := make_study()).enrol("p01")
    archive = study.archive(tmp_path / "old.zip")
    tahi.Study.restore(archive, tmp_path / "beside")
    assert not [each for each in recwarn if "withdrew" in str(each.message)]
    study._workspace.database.close()
    study.folder.rename(tmp_path / "moved")
    with pytest.warns(UserWarning, match="anyone who withdrew from it after"):
        tahi.Study.restore(archive, tmp_path / "without")
    make_study()  # another study in its place knows nothing either
    with pytest.warns(UserWarning, match="anyone who withdrew from it after"):
        tahi.Study.restore(archive, tmp_path / "replaced")


def test_a_restore_names_a_recipe_that_runs_code(study, tmp_path):
    with (study.folder / "settings.ini").open("a", encoding="utf-8") as file:
        file.write("\n[arm.mine]\nrecipe = python:elsewhere:Recipe\n")
    with pytest.warns(UserWarning, match="arm.mine.recipe = python:elsewhere:Recipe"):
        tahi.Study.restore(study.archive(), tmp_path / "copy")
