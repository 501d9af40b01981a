"""Jobs on a real Ray cluster of two workers, with the log in a real PostgreSQL."""

import os
import signal
import time

import psutil
import pytest

import tahi_nb as tahi
from tahi_nb.simulation.simulate import simulate_all
from tahi_nb.worker.ray_executor import actor_plan


def actors():
    return [one for one in psutil.Process().children(recursive=True) if one.name().startswith("ray::_Actor")]


def test_a_sweep_on_ray_equals_the_local_one(make_study, postgresql_url, ray_address):
    def table(study, address):
        with study.on_ray(address) as count:
            simulate_all(study, ["terse", "formal"], ["baseline", "enforce"], sessions=2, at_once=count)
        rows = study.sessions().drop(columns=["session", "started"])
        return count, rows.sort_values(["participant", "number"]).reset_index(drop=True)

    count, remote = table(make_study({"store.url": postgresql_url}, name="remote"), ray_address)
    assert count == 2 and len(remote) == 8 and remote.equals(table(make_study(), None)[1])


def test_a_killed_actors_job_runs_again_and_counts_once(make_study, postgresql_url, ray_address):
    study = make_study({"store.url": postgresql_url}, [tahi.Task(id="a", instruction="Bees. [brief]")])
    session = study.session("p")
    with study.on_ray(ray_address):
        session.trigger(wait=False)
        while not session.activity().text:
            time.sleep(0.02)
        victims = actors()
        assert victims
        for victim in victims:
            os.kill(victim.pid, signal.SIGKILL)
        session.trigger()
    kinds = study.events().kind.tolist()
    assert [kinds.count(kind) for kind in ("step_start", "file_edit", "turn_end")] == [2, 1, 1]
    assert session.draft.endswith("And more.")


def test_actors_ask_for_gpus_where_there_are_any():
    assert actor_plan({"CPU": 8, "GPU": 2}, 2, True) == (2, {"num_cpus": 2, "num_gpus": 1})
    assert actor_plan({"CPU": 8, "GPU": 2}, 2, False) == (4, {"num_cpus": 2, "num_gpus": 0})
    with pytest.raises(tahi.TahiError, match="ray_cpus"):
        actor_plan({"CPU": 1}, 2, True)
