"""The dashboard's files, and what a browser may do with them."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from pathlib import Path

from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

STATIC = Path(__file__).with_name("static")
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


def _policy(script: str, style: str) -> str:
    """With no trusted type allowed, a browser refuses every way of turning a string into markup."""
    return (
        f"default-src 'none'; script-src {script}; style-src {style}; img-src 'self' data:; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    )


HEADERS = {
    "content-security-policy": _policy("'self'", "'self'"),
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "x-dns-prefetch-control": "off",
    "cache-control": "private, no-cache",
}


def routes() -> list[Route]:
    """The files' addresses hold a digest of them, so that a browser asks for each only once."""
    files = {file.name: file.read_bytes() for file in sorted(STATIC.iterdir()) if file.suffix in _TYPES}
    version = sha256(b"".join(files.values())).hexdigest()[:12]
    page = (STATIC / "index.html").read_text(encoding="utf-8").replace("VERSION", version)
    forever = {"cache-control": "private, max-age=31536000, immutable"}
    return [
        Route("/", HTMLResponse(page)),
        *(
            Route(f"/static/{version}/{name}", Response(data, 200, forever, _TYPES[Path(name).suffix]))
            for name, data in files.items()
        ),
    ]


@cache
def _sign_in_page() -> tuple[str, str]:
    """One piece, since a browser that is not signed in can load nothing else."""
    page, script, style = (
        (STATIC / name).read_text(encoding="utf-8") for name in ("sign-in.html", "sign-in.js", "base.css")
    )
    page = page.replace("<style>", f"<style>{style}").replace("<script>", f"<script>{script}")
    hashes = (f"'sha256-{b64encode(sha256(part.encode()).digest()).decode()}'" for part in (script, style))
    return page, _policy(*hashes)


def sign_in(headers: dict[str, str]) -> HTMLResponse:
    """The refusal that a browser gets."""
    page, policy = _sign_in_page()
    return HTMLResponse(page, 401, {**headers, "content-security-policy": policy})
