import pytest

from support.kills import KillTrial, check


def test_killing_the_worker_and_the_server_loses_nothing(browser, database, tmp_path):
    with browser.new_page() as page:
        trial = KillTrial(tmp_path, page, database, seed=0)
        tally = trial.run(3)
    assert (tally["worker"], tally["server"]) == (1, 2)
    assert min(tally["confirmed labels"], tally["runs finished"], tally["with a run unfinished"]) > 0
    with pytest.raises(AssertionError, match="is lost"):
        check(trial.project.folder, {"never-0"})
