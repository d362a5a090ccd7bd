"""Google's sign-in and the Docs API, with their errors turned into the runner's three kinds. All of it blocks."""

import os
import sys
import threading
import webbrowser
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from http.client import HTTPException
from typing import Any

import httplib2
from google.auth.exceptions import RefreshError, TransportError
from google.oauth2.credentials import Credentials
from google_auth_httplib2 import AuthorizedHttp
from googleapiclient.discovery import build
from googleapiclient.errors import HttpError

from hub.sink import Blocked, Failure, Retry, http_failure

SIGN_IN = "Sign in again with `memstream auth google`."


@dataclass(frozen=True)
class OAuthClient:
    id: str
    secret: str = field(repr=False)
    base_url: str | None
    """In place of all of Google's hosts."""

    @property
    def token_url(self) -> str:
        return f"{self.base_url or 'https://oauth2.googleapis.com'}/token"

    def sign_in(self, scope: str, *, port: int, browser: bool, seconds: float) -> str:
        """Let the user consent in a browser, and return the refresh token."""
        from google_auth_oauthlib.flow import InstalledAppFlow, WSGITimeoutError
        from oauthlib.oauth2 import OAuth2Error  # type: ignore[import-untyped]

        if self.token_url.startswith("http:"):
            os.environ["OAUTHLIB_INSECURE_TRANSPORT"] = "1"
        os.environ["OAUTHLIB_RELAX_TOKEN_SCOPE"] = "1"  # Google may add scopes that were granted before.
        client = {
            "client_id": self.id,
            "client_secret": self.secret,
            "auth_uri": f"{self.base_url or 'https://accounts.google.com'}/o/oauth2/auth",
            "token_uri": self.token_url,
        }
        flow = InstalledAppFlow.from_client_config(
            {"installed": client}, [f"https://www.googleapis.com/auth/{scope}"]
        )
        try:
            with redirect_stdout(sys.stderr):
                credentials = flow.run_local_server(
                    host="127.0.0.1",
                    port=port,
                    open_browser=browser and _has_browser(),
                    timeout_seconds=seconds,
                    authorization_prompt_message="Open this address to sign in:\n{url}",
                    success_message="You can close this window and go back to the terminal.",
                    prompt="consent",  # Otherwise a second sign-in brings no refresh token.
                )
        except WSGITimeoutError:
            raise Blocked(f"No sign-in came within {seconds:g} s.", fix=SIGN_IN) from None
        except OAuth2Error as error:
            raise Blocked(
                f"Google did not grant access ({str(error.error)[:60]}).",
                fix="Check the client's id and secret, and allow access when asked.",
            ) from None
        except OSError as error:
            raise Blocked(
                f"The sign-in could not be completed ({type(error).__name__}).",
                fix="Check the network, and that --port is free.",
            ) from None
        if not credentials.refresh_token:
            raise Blocked("Google sent no refresh token.", fix="Use an OAuth client of the type Desktop app.")
        return str(credentials.refresh_token)


def _has_browser() -> bool:
    try:
        return bool(webbrowser.get())
    except webbrowser.Error:
        return False


class Docs:
    def __init__(self, client: OAuthClient, refresh_token: str, timeout: float) -> None:
        credentials = Credentials(  # type: ignore[no-untyped-call]
            None,
            refresh_token=refresh_token,
            client_id=client.id,
            client_secret=client.secret,
            token_uri=client.token_url,
        )
        self._http = AuthorizedHttp(credentials, httplib2.Http(timeout=timeout))
        self._lock = threading.Lock()
        """httplib2 is not thread-safe, and a call that was cancelled goes on in its thread."""
        options = {"api_endpoint": f"{client.base_url or 'https://docs.googleapis.com'}/"}
        service = build("docs", "v1", http=self._http, client_options=options, static_discovery=True)
        self._documents = service.documents()

    def close(self) -> None:
        self._http.close()

    def create(self, title: str) -> str:
        return str(self._execute(self._documents.create(body={"title": title}))["documentId"])

    def read(self, document: str, fields: str) -> dict[str, Any]:
        return self._execute(self._documents.get(documentId=document, fields=fields))

    def update(self, document: str, revision: str, requests: list[dict[str, Any]]) -> None:
        body = {"requests": requests, "writeControl": {"requiredRevisionId": revision}}
        self._execute(self._documents.batchUpdate(documentId=document, body=body))

    def _execute(self, request: Any) -> dict[str, Any]:
        try:
            with self._lock:
                result: dict[str, Any] = request.execute(num_retries=0)
        except HttpError as error:
            raise _failure(error) from None
        except RefreshError as error:
            if error.retryable:
                raise Retry("Google's sign-in service is not answering.") from None
            raise Blocked(
                "Google no longer accepts this sign-in.",
                fix=f"{SIGN_IN} While the OAuth consent screen is in Testing, a sign-in lasts 7 days.",
            ) from None
        except (OSError, HTTPException, httplib2.HttpLib2Error, TransportError) as error:
            self._http.close()  # A connection that timed out would answer the next request with this reply.
            raise Retry(f"No answer from Google ({type(error).__name__}).") from None
        return result


def _failure(error: HttpError) -> Failure:
    """Google's message is not passed on: it may quote the request."""
    status = error.resp.status
    if status == 403 and b"ratelimitexceeded" in error.content.lower().replace(b"_", b""):
        status = 429
    fix = (
        "Check `document`, that the Google Docs API is enabled for the OAuth client's project,"
        " and that the account may edit the document."
    )
    return http_failure(
        status,
        f"Google Docs answered {error.resp.status}.",
        fix=SIGN_IN if status == 401 else fix,
        retry_after=error.resp.get("retry-after"),
    )
