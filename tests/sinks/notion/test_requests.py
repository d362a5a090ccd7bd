"""How many requests the work takes."""

import pytest

from benchmarks.kit import note_path, note_text
from sinks.notion.api import pace


@pytest.mark.parametrize(
    ("mode", "files", "per_edit"),
    [("single", 100, 1), ("single", 400, 1), ("multi", 100, 2), ("multi", 400, 2)],
)
def test_a_fresh_workspace_and_then_one_edit(notion, mirror, mode, files, per_edit):
    driver = mirror(mode)
    for number in range(files):
        driver.write(note_path(number), note_text(number))
    estimate, _ = driver.sink.estimate(driver.work())
    assert driver.sync() == estimate <= 1.1 * files
    for number in (0, files // 2, files - 1):
        assert driver.sync({note_path(number): f"{note_text(number)}edit-{number}."}) == per_edit
        assert notion.all_text().count(f"edit-{number}.") == per_edit

    driver.restart()
    assert driver.sync({note_path(1): note_text(1) + "After a restart."}) == per_edit
    assert driver.sync({"area0000/new.md": "A new note."}) <= 3
    driver.delete(note_path(0))
    assert driver.sync() <= 4


@pytest.mark.parametrize("budget", [180, 600])
def test_the_pace_uses_most_of_a_minutes_budget_and_never_more(budget):
    per_second, burst = pace(budget)
    assert 0.95 * budget <= 60 * per_second <= budget - burst
