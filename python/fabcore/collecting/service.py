"""The Power BI REST API. Every call only reads, and the token goes to no other host."""

import json
import re
import time
from typing import Any
from urllib.parse import urlsplit

from fabcore.collecting.connection import Progress, when_free
from fabcore.collecting.replies import error_text
from fabcore.errors import InputError, bad_value

API_URL = "https://api.powerbi.com"
SCOPE = "https://analysis.windows.net/powerbi/api/.default"
NEEDS_EXTRA = 'collect needs fabcore\'s "azure" extra; pip install azure-identity requests'
_TIMEOUTS_SECONDS = (30, 300)  # to connect, and for a query to answer
_RENEW_EARLY_SECONDS = 60
_REFUSALS = (401, 403, 404)
_TO_QUERY = (
    'A Fabric admin must turn on the tenant setting "Dataset Execute Queries REST API" (also named'
    ' "Semantic Model Execute Queries REST API") under Integration settings, and you need Read and'
    " Build permission on the app's semantic model. A service principal cannot query a model that"
    " uses single sign-on."
)
# A credential of azure-identity, or a function that returns a token.
Credential = Any


class ServiceError(InputError):
    """A failure to sign in or to be served."""

    status_code: int | None = None
    headers: dict[str, str] | None = None


class Service:
    def __init__(self, credential: Credential, api_url: str, progress: Progress) -> None:
        try:
            import requests
        except ImportError as error:
            raise InputError(NEEDS_EXTRA) from error
        if api_url != API_URL and not re.fullmatch(r"http://127\.0\.0\.1:\d+/?", api_url):
            raise bad_value("api_url", api_url, f"a token goes only to {API_URL} or 127.0.0.1")
        self._credential = credential
        self._progress = progress
        self._root = f"{api_url.rstrip('/')}/v1.0/myorg"
        self._token = ""
        self._renew_at = 0.0
        self.session = requests.Session()
        self.session.trust_env = api_url == API_URL  # a proxy would read plain HTTP

    def listing(self, path: str, needs: str) -> list[dict[str, Any]]:
        """Return the entries at a path. `needs` says what access a refusal is short of."""
        body = when_free(lambda: self._call(path, needs), self._progress)
        entries = body.get("value")
        if not isinstance(entries, list) or not all(isinstance(each, dict) for each in entries):
            raise ServiceError(f"Power BI sent no list for {path}")
        return entries

    def evaluate(self, model_path: str, dax: str) -> dict[str, Any]:
        """Return the reply to a query, which may hold the model's error."""
        # Without blanks, a reply would not show every column that the model has.
        body = {"queries": [{"query": dax}], "serializerSettings": {"includeNulls": True}}
        return self._call(f"{model_path}/executeQueries", _TO_QUERY, body)

    def _call(self, path: str, needs: str, body: Any = None) -> dict[str, Any]:
        reply = self._send(path, body)
        status = reply.status_code
        if 300 <= status < 400:
            raise ServiceError(
                f"Power BI redirected {path} (HTTP {status}), and fabcore follows no redirect with"
                " your token; check your proxy"
            )
        try:
            answer = json.loads(reply.content)
        except ValueError:
            answer = None
        if isinstance(answer, dict) and status == 200:
            return answer
        error = answer.get("error") if isinstance(answer, dict) else None
        said = error_text(error or reply.headers.get("X-PowerBI-Error-Info") or reply.reason)
        said = said.replace(self._token, "(token)")
        if status == 400 and body and error:
            return {"error": said}
        if status == 200:
            raise ServiceError(f"the reply for {path} is not Power BI's JSON; check your proxy")
        advice = needs if status in _REFUSALS else "Run this again later; it resumes."
        failure = ServiceError(f"Power BI answered HTTP {status} ({said}). {advice}")
        failure.status_code = status
        failure.headers = {"Retry-After": reply.headers.get("Retry-After", "")}
        raise failure

    def _send(self, path: str, body: Any) -> Any:
        import requests

        self._renew_token()
        try:
            return self.session.request(
                "GET" if body is None else "POST",
                f"{self._root}/{path}",
                json=body,
                auth=self._sign,  # as a mere header, it would give way to a .netrc file
                timeout=_TIMEOUTS_SECONDS,
                allow_redirects=False,
            )
        # These exceptions hold the request, and so the token: they are not chained.
        except requests.exceptions.SSLError:
            message = (
                "Power BI's certificate is not trusted; behind a company proxy, set"
                " REQUESTS_CA_BUNDLE to its certificate"
            )
        except requests.RequestException as error:
            message = (
                f"cannot reach {urlsplit(self._root).netloc} ({type(error).__name__}); check your"
                " network, or set HTTPS_PROXY"
            )
        raise ServiceError(message)

    def _sign(self, request: Any) -> Any:
        request.headers["Authorization"] = f"Bearer {self._token}"
        return request

    def _renew_token(self) -> None:
        if time.time() < self._renew_at:
            return
        try:
            if callable(self._credential):
                token = self._credential()
            else:
                granted = self._credential.get_token(SCOPE)
                token = granted.token
                self._renew_at = granted.expires_on - _RENEW_EARLY_SECONDS
        except Exception as error:
            reason = str(error).strip().partition("\n")[0].rstrip(".")
            raise ServiceError(
                "cannot sign in: {reason}. Run `az login --allow-no-subscriptions`, check the"
                " service principal's AZURE_ variables, or give {--sign_in}",
                "sign_in_failed",
                reason=reason,
                sign_in="device",
            ) from error
        if not (isinstance(token, str) and token and token.isascii() and token.isprintable()):
            raise ServiceError("it gave no usable token", parameter="credential")
        self._token = token
