"""The server over HTTP and WebSockets, without a browser: its guards, its queue, and recruits from link to return."""

import asyncio
import html
import http.client
import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
import websocket
from scripted import DRAFT
from serving import Server, Tab

import tahi_nb as tahi
from tahi_nb.core.events import Configured, Event
from tahi_nb.inputs.settings_file import with_values
from tahi_nb.serve import admission, page_socket
from tahi_nb.serve.lane import Lane
from tahi_nb.serve.link_pages import LARGEST_MESSAGE
from tahi_nb.store.database import Database, events
from tahi_nb.store.log import Log
from tahi_nb.study.visits.visit import Visit
from tahi_nb.widgets.visit_page import VisitView

BRIEF = {"serve.tour": "no", "serve.guidelines": "no", "serve.after_arm": "", "serve.at_end": ""}
BRIEF |= {"study.arms": "baseline", "study.sessions": 1}
BACK = "https://app.prolific.com/submissions/complete?cc="
PROLIFIC = {"serve.completion_url": f"{BACK}DONE", "serve.screened_out_url": f"{BACK}OUT", "serve.full_code": "FULL"}
PROLIFIC |= {"serve.declined_code": "NO", "serve.withdrawn_code": "LEFT"}


def fetch(url, **headers):
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc, timeout=120)
    connection.request("GET", parts.path + (f"?{parts.query}" if parts.query else ""), headers=headers)
    reply = connection.getresponse()
    return reply.status, reply.read().decode(), reply.headers


def recruit(server, person, session=None, **headers):
    """Follow the recruitment link as Prolific fills it in: the status, the private link or the page, and the cookie."""
    ids = f"?PROLIFIC_PID={person}&STUDY_ID=study7" + (f"&SESSION_ID={session}" if session else "")
    status, page, sent = fetch(server.study.links.recruitment() + ids, **headers)
    if status != 303:
        return status, page, None
    return status, server.url + sent["Location"][1:], sent["Set-Cookie"].partition(";")[0]


def way_back(page):
    """The code and the link on a plain page."""
    found = (re.search(pattern, page) for pattern in (r"<output[^>]*>(.*?)<", r'<a href="(http.*?)"'))
    return tuple(each and html.unescape(each[1]) for each in found)


def reloaded(link):
    """The code and the link that someone finds when they open their private link again."""
    status, page, _ = fetch(link)
    assert status == 200
    if "tahi-page" not in page:
        return way_back(page)
    return (view := Tab(link).view)["code"], view["return_to"]


def at_work(link):
    (tab := Tab(link)).act("consent")
    return tab


def closed_with(tab):
    while (frame := tab.socket.recv_frame()).opcode != websocket.ABNF.OPCODE_CLOSE:
        pass
    return int.from_bytes(frame.data[:2])


def test_a_link_opens_its_own_page_and_nothing_else(make_study, caplog, capsys):
    with Server(study := make_study(BRIEF)) as server:
        mine, theirs, wrong = server.link("p01"), server.link("p02"), f"{server.url}p/{'0' * 48}/"
        elsewhere = [server.url + path for path in ("", "p/", "settings.ini", "static/host.js", f"join/{'0' * 48}/")]
        below = [mine + path for path in ("settings.ini", "static/../settings.ini", "private/links.json", "study.db")]
        for url in (wrong, mine[:-2] + "/", wrong + "static/host.js", wrong + "socket", *elsewhere, *below):
            assert fetch(url)[:2] == (404, ""), url
        status, page, headers = fetch(mine)
        assert (status, headers["Referrer-Policy"], headers["Cache-Control"]) == (200, "no-referrer", "no-store")
        assert "p01" not in page and str(study.folder) not in page

        with pytest.raises(websocket.WebSocketBadStatusException, match="403"):
            Tab(mine, origin="https://elsewhere.example")
        one, two = at_work(mine), at_work(theirs)
        version = two.act("edit", text="Private words.", file="text.md", base=None)["result"]["id"]
        assert "does not belong" in one.act("say", target=two.view["task"]["id"], text="Hello.")["error"]
        assert "error" in one.act("version", kind="ask", version=version)
        assert "Private" not in json.dumps(one.state) and study.session("p02").state.messages == []

        study.links.renew("p01")
        assert "no longer works" in one.act("say", text="Hello.")["error"]
        assert (one.until(lambda view: view["stage"] == "closed").get("task"), fetch(mine)[0]) == (None, 404)
        assert fetch(study.links.recruitment() + "?PROLIFIC_PID=5f2c01%FF%00")[0] == 409
    assert not re.search("5f2c01|[0-9a-f]{48}", caplog.text + "".join(capsys.readouterr()))


def test_what_a_page_sends_is_bounded(make_study, monkeypatch):
    with Server(make_study(BRIEF)) as server:
        first = at_work(link := server.link())
        for text in ("not JSON", "[]", '{"type": "act"}', json.dumps({"type": "act", "key": "k" * 101}), "[" * 10**5):
            (tab := Tab(link)).socket.send(text)
            assert closed_with(tab) == 1008
            tab.close()
        (tab := Tab(link)).socket.sock.sendall(b"\x81\xff" + (LARGEST_MESSAGE + 1).to_bytes(8) + bytes(4))
        assert closed_with(tab) == 1009

        monkeypatch.setattr(page_socket, "_TABS", 1)
        assert "too many of your tabs" in Tab(link).receive()["text"]
        assert "error" not in first.act("say", text="Still here.")


def test_an_allowance_slows_whoever_overdraws_it(monkeypatch):
    monkeypatch.setattr(admission, "time", SimpleNamespace(monotonic=lambda: now))
    now = 0.0
    allowance = admission.Allowance(rate=2, burst=3)
    assert [allowance.spend() for _ in range(5)] == [0, 0, 0, 0.5, 1]
    now = 100.0
    assert [allowance.spend(3), allowance.spend(4)] == [0, 2]


def test_only_the_pages_concerned_are_refreshed_and_none_has_a_thread(make_study, monkeypatch):
    with Server(study := make_study(BRIEF)) as server:
        tabs = [at_work(server.link(f"p{number}")) for number in range(12)]
        assert sum(thread.name.startswith("tahi page") for thread in threading.enumerate()) < len(tabs)
        refreshed, refresh = set(), VisitView.refresh
        monkeypatch.setattr(VisitView, "refresh", lambda v, f: refreshed.add(v.visit.participant) or refresh(v, f))
        study.session("p3").trigger()
        assert tabs[3].until(lambda view: view["task"]["files"])["task"]["files"][0]["text"] == DRAFT
        refreshed.clear()  # of those who had news from their own arrival
        study.session("p3").say("Shorter.")
        tabs[3].until(lambda view: "Shorter." in str(view["task"]["pending"]))
        assert refreshed == {"p3"}
        (study.folder / "texts" / "consent.md").write_text("# New terms")
        assert {tab.until(lambda view: view["stage"] == "consent")["text"] for tab in tabs} == {"# New terms"}


def test_someones_slow_action_holds_up_nobody_else(make_study, monkeypatch):
    with Server(make_study(BRIEF)) as server:
        slow, other, released = at_work(server.link("p01")), at_work(server.link("p02")), threading.Event()
        monkeypatch.setattr(Visit, "withdraw", lambda _: released.wait(600))
        slow.socket.send(json.dumps({"type": "act", "key": "slow", "name": "withdraw"}))
        slow.socket.send(json.dumps({"type": "ping"}))
        assert "pong" in (slow.receive()["type"] for _ in range(5))
        assert "error" not in other.act("say", text="Still here.")
        released.set()


def test_past_its_capacity_it_queues_people_and_tells_them(make_study, monkeypatch):
    monkeypatch.setattr(admission, "KEPT_FOR", 0.01)
    (study := make_study(BRIEF | {"serve.pages": 1})).visit("begun").consent()
    with Server(study) as server:
        first = at_work(server.link("first"))
        again = Tab(server.link("first"))
        assert again.view["stage"] == "task"
        new = Tab(server.link("new"))
        assert "number 1 in the queue" in new.receive()["text"]
        begun = Tab(server.link("begun"))
        assert (begun.receive()["place"], new.receive()["place"]) == (1, 2)
        first.close()
        again.close()
        assert (begun.view["stage"], new.receive()["place"], new.state) == ("task", 1, {})
        begun.close()
        assert new.view["stage"] == "consent"


def test_the_capacity_of_a_study_from_the_days_of_kernels_is_todays(make_study):
    workspace = make_study({"serve.pages": 60})._workspace
    assert admission.capacity(workspace) == 60
    with workspace.database.write() as connection:
        connection.execute(events.delete())
    workspace.log.append(Event(actor="researcher", body=Configured(digest="0", values={"serve": {"pages": 60}})))
    assert admission.capacity(workspace) >= 500
    (path := workspace.folder / "settings.ini").write_text(with_values(path.read_text(), {"serve.pages": 30}))
    assert admission.capacity(workspace) == 30


def test_each_way_out_has_its_own_return_link_also_after_a_reload(make_study):
    study = make_study(BRIEF | PROLIFIC | {"serve.places": 2, "serve.screening": "who"})
    (study.folder / "texts").mkdir(exist_ok=True)
    (study.folder / "texts/questions.csv").write_text(
        "questionnaire,item,text,type,eligible\nwho,age,Age?,number,>= 18"
    )
    with Server(study) as server:
        links = {code: recruit(server, code * 3, f"s{code}")[1] for code in ("NO", "OUT", "LEFT", "DONE", "FULL")}
        tabs = {code: Tab(link) for code, link in links.items()}
        tabs["NO"].act("decline")
        for code, age in (("OUT", 17), ("LEFT", 30), ("DONE", 30)):
            tabs[code].act("consent")
            tabs[code].act("answer", answers={"age": age})
        tabs["LEFT"].act("withdraw")
        tabs["DONE"].act("skip")
        tabs["DONE"].act("proceed")
        for code, tab in tabs.items():
            view = tab.until(lambda view: "code" in view)
            assert (view["code"], view["return_to"]) == reloaded(links[code]) == (code, BACK + code)

        known = len(study.links.rows())
        assert way_back(recruit(server, "late")[1]) == ("FULL", f"{BACK}FULL")
        assert way_back(recruit(server, "LEFT" * 3, "sLEFT")[1]) == ("LEFT", f"{BACK}LEFT")
        assert way_back(recruit(server, "LEFT" * 3)[1]) == (None, None)
        assert recruit(server, "OUT" * 3, "sOUT")[1] == links["OUT"]
        assert (len(study.links.rows()), "NONONO" in (study.folder / "private/links.json").read_text()) == (
            known,
            False,
        )

        tabs["DONE"].act("withdraw")  # they have earned their code, and keep it
        assert reloaded(links["DONE"]) == ("DONE", f"{BACK}DONE")


def test_a_recruit_resumes_with_their_submission_and_a_bare_id_opens_nothing(make_study):
    with Server(study := make_study(BRIEF | PROLIFIC)) as server:
        early = recruit(server, "5f2c01")[1]  # someone who knows only the id, and comes first
        _, mine, cookie = recruit(server, "5F2C01", "session1")
        stranger, tab = Tab(early), Tab(mine)
        assert stranger.view["stage"] == tab.view["stage"] == "consent"
        assert recruit(server, "5f2c01", "session1")[1] == mine != recruit(server, "5f2c01")[1] != early
        assert "error" not in tab.act("consent") and tab.view["stage"] == "task"

        stranger.act("consent")
        assert (closed_with(stranger), fetch(early)[0], len(study.participants)) == (4000, 409, 1)
        for session in (None, "guess", "study7"):
            status, page, _ = recruit(server, "5f2c01", session)
            assert (status, "already started" in page, mine[-40:] in page) == (409, True, False)
        assert recruit(server, "5f2c01", Cookie=cookie)[1] == mine
        assert (
            recruit(server, "5f2c01", "session2", Cookie=cookie)[1] == recruit(server, "5f2c01", "session2")[1] == mine
        )
        assert study.links.payments()[["study_id", "session_id"]].values.tolist() == [
            ["study7 study7", "session1 session2"]
        ]

        join = study.links.recruitment()
        study.links.close_recruitment()
        assert fetch(f"{join}?PROLIFIC_PID=5f2c01&SESSION_ID=session1")[0] == 303
        assert way_back(fetch(f"{join}?PROLIFIC_PID=new")[1]) == ("FULL", f"{BACK}FULL")


def test_a_preview_takes_no_place(make_study):
    with Server(study := make_study(BRIEF | {"serve.places": 1})) as server:
        for ids in (("{{%PROLIFIC_PID%}}", "{{%SESSION_ID%}}"), ("a" * 24, "035orbpf1pk3")):
            assert at_work(recruit(server, *ids)[1]).view["stage"] == "task"
        assert at_work(recruit(server, "a" * 24, "0" * 24)[1]).view["stage"] == "task"
        assert study.people()["pilot"].tolist() == [True, True, False]
        assert study.links.payments()["platform_id"].tolist() == ["a" * 24]
        assert "is full" in recruit(server, "b" * 24)[1]


def test_sona_and_mturk_work_by_settings(make_study):
    credit = "https://uni.sona-systems.com/webstudy_credit.aspx?experiment_id=1&credit_token=ab12&survey_code="
    sona = {"serve.platform_id": "id", "serve.completion_url": f"{credit}XXXX", "serve.withdrawn_url": credit + "{id}"}
    with Server(study := make_study(BRIEF | sona)) as server:
        links = [server.url + fetch(f"{study.links.recruitment()}?id={n}")[2]["Location"][1:] for n in (31, 32, 33)]
        (tab := at_work(links[0])).act("skip")
        tab.act("proceed")
        at_work(links[1]).act("withdraw")
        Tab(links[2]).act("decline")
        expected = [("31", f"{credit}31"), ("32", f"{credit}32"), (None, "https://uni.sona-systems.com/")]
        assert list(map(reloaded, links)) == expected

    with Server(study := make_study(BRIEF | {"serve.platform_id": "workerId"}, name="mturk")) as server:
        join = study.links.recruitment()
        assert "Accept the HIT" in fetch(f"{join}?hitId=H1&assignmentId=ASSIGNMENT_ID_NOT_AVAILABLE")[1]
        accepted = f"{join}?hitId=H1&assignmentId=A1&workerId=W1&turkSubmitTo="
        _, page, headers = fetch(accepted + "https%3A%2F%2Fwww.mturk.com")
        assert 'action="https://www.mturk.com/mturk/externalSubmit"' in page and 'value="A1"' in page
        assert headers["Content-Security-Policy"].endswith("frame-ancestors https://*.mturk.com")
        assert study.links.rows() == []
        opened = fetch(join + html.unescape(re.search(r'href="(\?.*?)"', page)[1]))
        assert (opened[0], fetch(accepted + "https://elsewhere.example")[2]["Location"]) == (303, opened[2]["Location"])
        assert study.links.table()[["platform_id", "study_id", "session_id"]].values.tolist() == [["W1", "H1", "A1"]]


def test_two_servers_share_one_study_on_postgresql(make_study, postgresql_url):
    study = make_study(BRIEF | {"store.url": postgresql_url})
    with Server(study) as one, Server(study) as two:
        here, there = at_work(one.link()), Tab(two.link())
        for tab in (here, there):  # as when the first server dies before its answer
            assert "error" not in tab.act("say", key="same", text="Shorter.")
        there.act("say", text="Warmer.")
        thread = here.until(lambda view: len(view["task"]["thread"]) > 1)["task"]["thread"]
        assert [entry["text"] for entry in thread] == ["Shorter.", "Warmer."]


def test_a_port_that_is_taken_and_a_code_that_differs_from_its_address_are_refused(make_study):
    with Server(study := make_study()) as server, pytest.raises(tahi.TahiError, match="Cannot listen"):
        Server(study, server.port).start()
    with pytest.raises(tahi.TahiError, match=r"serve\.completion_code is DONF, but .* holds the code DONE"):
        Server(make_study(PROLIFIC | {"serve.completion_code": "DONF"}, name="slip")).start()


def test_an_action_that_was_logged_but_not_synced_is_synced_when_it_is_sent_again(make_study, monkeypatch):
    tries, sync = [], Database.sync

    def failing_once(database, batch):
        tries.append(database)
        if len(tries) == 1:
            raise tahi.TahiError("The disk failed.")
        sync(database, batch)

    with Server(study := make_study(BRIEF)) as server:
        task = (tab := at_work(server.link())).view["task"]["id"]
        monkeypatch.setattr(Database, "sync", failing_once)
        message = {"type": "act", "key": "once", "target": task, "name": "say", "args": {"text": "Shorter."}}
        tab.socket.send(json.dumps(message))
        assert closed_with(tab) == 1013
        assert "error" not in Tab(server.link()).send(message)
        assert len(tries) == 2 and len(study._workspace.log.read(["message"])) == 1


def test_a_fault_in_the_watch_does_not_stop_the_server(make_study, monkeypatch):
    looks, since = threading.Semaphore(0), Log.since
    faults = iter([ValueError(), StopIteration()])

    def failing_twice(log, after):
        if fault := next(faults, None):
            raise fault
        looks.release()
        return since(log, after)

    monkeypatch.setattr(Log, "since", failing_twice)
    with Server(make_study(BRIEF)) as server:
        assert looks.acquire(timeout=60)
        assert at_work(server.link()).view["stage"] == "task"


def test_a_lane_that_is_no_longer_watched_does_not_keep_the_lock():
    kept, go = [False], threading.Event()

    async def stop_with_pieces_waiting(lane):
        watching = asyncio.create_task(lane.watch())
        await asyncio.sleep(0)
        pieces = [lane.call(each) for each in (go.wait, lambda: kept[-1], lambda: kept[-1])]
        watching.cancel()
        await asyncio.wait([watching])
        go.set()
        return await asyncio.gather(*pieces)

    with ThreadPoolExecutor(2) as pool, ThreadPoolExecutor(1) as loop:
        assert loop.submit(asyncio.run, stop_with_pieces_waiting(Lane(pool, kept.append))).result()[1:] == [False] * 2
