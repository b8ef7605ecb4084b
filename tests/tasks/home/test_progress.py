import pytest

from regimes.tasks.home.progress import Narrator, Step, watched, with_progress
from support.bars import market
from support.homes import regimes


def test_a_log_gets_the_first_count_an_early_estimate_and_then_one_every_ten_seconds():
    narrator = Narrator(10)
    lines = [narrator.line(Step("Read", number, 6001), (number - 1) / 100) for number in range(1, 1200)]
    assert [line for line in lines if line] == [
        "Read: 1 of 6,001",
        "Read: 101 of 6,001, about 59 s left",
        "Read: 1,101 of 6,001, about 49 s left",
    ]


@pytest.mark.parametrize(("total", "left"), [(11, "2 min"), (501, "1 h 40 min")])
def test_stages_that_take_turns_count_the_whole_loop(total, left):
    narrator = Narrator(0)
    narrator.line(Step("Fetch", 1, total), 0)
    narrator.line(Step("Store", 1, total), 11)
    assert narrator.line(Step("Fetch", 2, total), 12) == f"Fetch: 2 of {total}, about {left} left"
    assert (
        narrator.line(Step("Ask", 1, 50, is_within=True), 12)
        == f"Fetch: 2 of {total}, about {left} left (Ask: 1 of 50)"
    )
    assert narrator.line(Step("Publish"), 13) == "Publish"


def test_an_item_is_announced_before_its_work_and_only_while_someone_watches():
    said = []
    with watched(said.append):
        assert [(item, len(said)) for item in with_progress("Read", "ab")] == [("a", 1), ("b", 2)]
    assert list(with_progress("Read", "cd")) == ["c", "d"]
    assert said == [Step("Read", number, 2, is_within=True) for number in (1, 2)]


def test_files_are_counted_as_they_are_read(tmp_path):
    for ticker in "ABC":
        market(ticker, bars=5).write_csv(tmp_path / f"{ticker}.csv")
    result = regimes("run", "--home", tmp_path / "home", "--prices", tmp_path, "--dry-run")
    assert "Check the price files: 1 of 3" in result.err
