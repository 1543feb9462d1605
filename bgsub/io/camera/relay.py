"""Make FFmpeg's HTTP requests for it, so that the certificate of each one is checked.

FFmpeg forgets its TLS settings after the first request of an HLS stream. So it is kept from TLS
altogether, and reads from a server on the loopback interface that fetches what it asks for.
"""

import re
import secrets
import ssl
import threading
from collections.abc import Generator, Iterable
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler
from itertools import chain
from socketserver import ThreadingTCPServer
from urllib.parse import quote, urljoin

import requests
from requests.auth import HTTPBasicAuth, HTTPDigestAuth
from requests.utils import get_auth_from_url, requote_uri

from bgsub.io.camera.link import SELF_SIGNED, Lost, unreachable

_CHUNK = 1 << 16
_PLAYLIST, _PLAYLIST_TYPE = b"#EXTM3U", "application/vnd.apple.mpegurl"
_URL_IN_PLAYLIST = re.compile(r'^[^#\s].*|(?<=URI=")[^"]+|(?<=URI=)[^",]+')
_LOGIN = re.compile(r"(?<=//)[^/?#]*(?=@)")
_PASSED_ON = "Content-Type", "Content-Length", "Content-Range", "Accept-Ranges"


@contextmanager
def relayed(url: str, timeout: float) -> Generator[str, None, None]:
    """The address at which FFmpeg can read `url`. Raises Lost afterwards if a request failed."""
    url = _LOGIN.sub(lambda login: quote(login[0], safe=":%"), url, count=1)
    with _Relay(timeout, tls_only=url.startswith("https:")) as relay, relay.session:
        threading.Thread(target=relay.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield relay.prefix + requote_uri(url)
        except Exception as error:
            raise relay.failure or error from None
        finally:
            relay.shutdown()
    if relay.failure:
        raise relay.failure


class _Relay(ThreadingTCPServer):
    """Answers a request for `prefix + url` with the contents of `url`."""

    daemon_threads = True

    def __init__(self, timeout: float, *, tls_only: bool) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.secret = f"/{secrets.token_hex()}/"  # Keeps this machine's other users out.
        self.prefix = f"http://127.0.0.1:{self.server_address[1]}{self.secret}"
        self.session = requests.Session()
        self.failure: Lost | None = None
        self._timeout, self._tls_only = timeout, tls_only

    def fetch(self, url: str, byte_range: str) -> requests.Response:
        """Make one request. The login in the URL is sent only if the server asks for it."""
        if self._tls_only and not url.lower().startswith("https:"):
            raise Lost("it leads on to an address without TLS", "have the server use https for all")
        user, password = get_auth_from_url(url)
        for auth in HTTPDigestAuth(user, password), HTTPBasicAuth(user.encode(), password.encode()):
            response = self.session.get(
                url,
                headers={"Range": byte_range, "Accept-Encoding": "identity"},
                auth=auth,
                verify=ssl.get_default_verify_paths().cafile or True,  # Honours $SSL_CERT_FILE.
                allow_redirects=False,  # FFmpeg follows them, through this relay.
                stream=True,
                timeout=self._timeout,
            )
            challenge = response.headers.get("WWW-Authenticate", "").lower()
            if response.status_code != 401 or "digest" in challenge:
                break
            response.close()
        return response

    def handle_error(self, *_: object) -> None:
        """Print no traceback, which could hold the password. FFmpeg sees the answer break off."""


class _Handler(BaseHTTPRequestHandler):
    server: _Relay

    def do_GET(self) -> None:
        _, secret, url = self.path.partition(self.server.secret)
        if not secret:
            return self.send_error(403)
        try:
            response = self.server.fetch(url, self.headers.get("Range", "bytes=0-"))
        except (Lost, OSError) as error:
            self.server.failure = _why_failed(error)
            return self.send_error(502)
        with response:
            return self._pass_on(url, response)

    def _pass_on(self, url: str, response: requests.Response) -> None:
        """Send the answer to FFmpeg, with each address in it pointing back to the relay."""

        def redirected(link: str) -> str:
            return self.server.prefix + requote_uri(urljoin(url, link))

        body, status = response.raw, response.status_code
        body.decode_content = True
        headers = {name: response.headers[name] for name in _PASSED_ON if name in response.headers}
        if "Content-Encoding" in response.headers:  # The length is that of the compressed body.
            headers.pop("Content-Length", None)
        if target := self.server.session.get_redirect_target(response):
            return self._send(302, {"Location": redirected(target)}, [])
        if status == 401:  # FFmpeg ignores a first 401, expecting to log in by itself.
            return self._send(403, {}, [])
        if (head := body.read(len(_PLAYLIST))) != _PLAYLIST:
            return self._send(
                status, headers, chain([head], iter(partial(body.read1, _CHUNK), b""))
            )
        lines = (head + body.read()).decode(errors="replace").splitlines()
        lines = [_URL_IN_PLAYLIST.sub(lambda m: redirected(m[0]), line.strip()) for line in lines]
        return self._send(200, {"Content-Type": _PLAYLIST_TYPE}, ["\n".join(lines).encode()])

    def _send(self, status: int, headers: dict[str, str], chunks: Iterable[bytes]) -> None:
        if "Content-Length" not in headers:  # FFmpeg would take the answer's end for a failure.
            headers["Transfer-Encoding"] = "chunked"
            chunks = (b"%x\r\n%b\r\n" % (len(c), c) for c in chain(filter(None, chunks), [b""]))
        self.send_response_only(status)
        for name, value in {**headers, "Connection": "close"}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.writelines(chunks)

    def log_message(self, *_: object) -> None:
        """Print nothing, since the paths hold the password."""


def _why_failed(error: BaseException) -> Lost:
    """Put in words the first error of the chain. The later ones quote the URL."""
    while error.__context__:
        error = error.__context__
    if isinstance(error, ssl.SSLCertVerificationError):
        return Lost(f"a certificate is not trusted ({error.verify_message})", SELF_SIGNED)
    if isinstance(error, Lost):
        return error
    return unreachable(getattr(error, "strerror", None) or "no valid answer")
