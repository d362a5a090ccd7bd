"""The built-in sinks against the real services."""

import secrets

import pytest

from hub.sink import Drift
from hub.sink_testing.suites import AWKWARD

pytestmark = [pytest.mark.live, pytest.mark.timeout(600)]

RICH = """---
topic: Everything
---
# Heading

**Bold**, `code`, $5 and $6, :smile:, <page>, [a link](https://example.com/a_b) and [[long]].

- one
  1. two
- [x] done

| a | b |
|---|---|
| 1 | 2 |

```python
print("<b>")
```
"""


def exercise(driver):
    """Create, edit, rename and withdraw, reading the target back after each. No note is left there."""
    notes = {**AWKWARD, "rich.md": RICH}
    for path, content in notes.items():
        driver.write(path, content)
    driver.deliver()
    assert driver.verify() == Drift()

    driver.write("rich.md", f"{RICH}\nEdited.")
    drift = driver.verify()
    assert "rich.md" in drift.stale + drift.missing
    driver.rename("long.md", "moved/long.md")
    driver.restart()
    driver.deliver()
    assert driver.verify() == Drift()

    for path in [*notes, "moved/long.md"]:
        driver.make_private(path)
    assert driver.verify() != Drift()
    driver.deliver()
    assert driver.verify() == Drift()


@pytest.mark.parametrize("mode", ["multi", "single"])
def test_notion(live, mode):
    exercise(live("notion", mode=mode))


def test_google_docs(live):
    exercise(live("google-docs"))


def test_s3(live):
    exercise(live("s3", prefix=f"memstream-test-{secrets.token_hex(4)}"))


def test_slack(live, monkeypatch):
    """Slack cannot be read back, so this checks that it takes each message whole, and not only its headline."""
    driver, answers = live("slack", diff=True), []
    send = type(driver.sink)._send

    def record(sink, payload):
        answers.append(send(sink, payload))
        return answers[-1]

    monkeypatch.setattr(type(driver.sink), "_send", record)
    driver.write("test.md", "A test of memstream. <https://example.com|This> must not be a link.")
    driver.deliver()
    for path, content in AWKWARD.items():
        driver.write(path, content)
    driver.deliver()
    assert [answer[:2] for answer in answers] == [(200, "ok")] * 2
