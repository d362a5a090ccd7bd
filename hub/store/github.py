"""The one question that memstream asks GitHub's API: can anyone read this repository?"""

import httpx

from hub.errors import RemoteError, describe
from hub.store.address import Address


def require_private(
    address: Address,
    token: str | None,
    variables: dict[str, str],
    *,
    allow_public: bool,
    assume_private: bool,
) -> None:
    if allow_public:
        return
    api = variables.get("GITHUB_API_URL", "https://api.github.com").rstrip("/")
    headers = {"user-agent": "memstream", "accept": "application/vnd.github+json"}
    if token:
        headers["authorization"] = f"Bearer {token}"
    try:
        response = httpx.get(
            f"{api}/repos/{address.repo}", headers=headers, timeout=15, follow_redirects=True
        )
        private = response.json()["private"] if response.status_code == 200 else None
        reason = f"GitHub answered {response.status_code}"
    except (httpx.HTTPError, ValueError, KeyError, TypeError) as error:
        private, reason = None, describe(error)
    if private is False:
        raise RemoteError(
            f"{address.repo} is public, so anyone could read every note, private ones too.",
            "Make it private, or add --allow-public.",
        )
    if private is not True and not assume_private:
        raise RemoteError(
            f"Cannot tell whether {address.repo} is private ({reason}).",
            "Set GITHUB_TOKEN to a token that can see it, or check for yourself and add --assume-private.",
        )
