"""Waiting for a job."""

import tqdm.notebook

from tahi_nb.workspace.dispatch import follow


def test_a_wait_leaves_no_bar_in_a_notebook(study, monkeypatch):
    bars = []

    def shown(**options):
        bars.append(tqdm.notebook.tqdm(**options | {"delay": 0}))
        return bars[-1]

    monkeypatch.setattr("tqdm.auto.tqdm", shown)
    workspace = study._workspace
    follow(workspace, workspace.jobs.add("solve", "p01", "baseline", tasks=[]))
    assert [bar.container.layout.visibility for bar in bars] == ["hidden"]
