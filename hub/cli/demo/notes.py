"""The memory of a made-up project: a web shop."""

from hub.notes.frontmatter import compose

REFUSED = "projects/shop/pricing.md"
"""The note whose changes the demo's receiver refuses."""


def _note(topic: str, tags: str, text: str, **fields: object) -> str:
    return compose({"topic": topic, "tags": tags.split(), **fields}, text)


SAMPLES = {
    "preferences/working-style.md": _note(
        "Working style",
        "preferences",
        "- Lead with the answer, then the reasons.\n- Small commits, with **imperative** subjects.\n"
        "- Ask before adding a dependency.\n",
        pinned=True,
    ),
    "projects/shop/overview.md": _note(
        "Shop: overview",
        "shop architecture",
        "A web shop with three services. See also the [runbook](runbook.md).\n\n## Services\n\n"
        "| Service | Language | Owns |\n|---|---|---|\n| storefront | TypeScript | pages, cart |\n"
        "| orders | Python | checkout, refunds |\n| search | Go | the catalogue index |\n\n"
        "## Rules\n\n1. Only `orders` talks to the payment provider.\n2. Every migration can be undone.\n",
    ),
    "projects/shop/runbook.md": _note(
        "Shop: runbook",
        "shop operations",
        "## Roll back\n\n```sh\nmake deploy VERSION=previous\n```\n\n> Drain the order queue first.\n",
    ),
    "projects/shop/progress.md": _note("Shop: progress", "shop log", "## This week\n\n"),
    "decisions/queue-in-postgres.md": _note(
        "Keep the job queue in PostgreSQL",
        "shop database",
        "It handles forty jobs a second at peak, and a job commits together with its order.\n",
        type="decision",
    ),
    "decisions/money-as-integers.md": _note(
        "Store money as integer cents",
        "shop database",
        "Floats lost a cent on split refunds.\n",
        type="decision",
    ),
    "personal/time-off.md": _note(
        "Time off", "personal", "Two weeks in August. Not announced yet.\n", sync=False
    ),
}

PRICING = _note("Shop: pricing", "shop sales", "Shipping is free from 50 euros.\n")

IMPORTED = {
    "postgres-indexes.md": _note("Partial indexes", "reading", "Index only the rows that are still open.\n"),
    "http-caching.md": _note("HTTP caching", "reading", "`no-cache` means check first, not do not store.\n"),
}

PROGRESS = (
    ("progress", "Fixed the rounding of split refunds"),
    ("progress", "Moved cart totals to the server"),
    ("runbook", "Warm the search index before a deploy"),
    ("progress", "Cut checkout from 900 to 340 ms"),
    ("overview", "Stock is reserved for 15 minutes"),
    ("progress", "Found the flaky test: a shared clock"),
    ("runbook", "Rotate the payment key each quarter"),
    ("progress", "Added an index on open orders"),
)
"""What the agents add, and to which of the shop's notes."""
