"""Every request of a stream is verified, and only its own server learns the password."""

import base64
import gzip
import hashlib
import socket
import threading
from contextlib import closing, suppress
from itertools import islice
from urllib.request import parse_http_list, parse_keqv_list

import numpy as np
import pytest
import trustme
from cryptography.hazmat.primitives import ciphers, padding
from helpers import save_video
from loopback import asks_for_login, camera_server, redirects, sends, tls_context, transport_stream
from square import scene

from bgsub.io.camera.address import parse_address
from bgsub.io.camera.link import Lost
from bgsub.io.camera.network import Network

SECOND = transport_stream(scene(20)[0])
KEY = bytes(range(16))
AUTHORITY = trustme.CA()
TRUSTED = AUTHORITY.issue_cert("127.0.0.1")
UNTRUSTED = trustme.CA().issue_cert("127.0.0.1")


@pytest.fixture(autouse=True)
def trust_the_authority(monkeypatch, tmp_path):
    AUTHORITY.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def count_frames(url, most=None):
    with closing(Network(parse_address(url), 30).frames()) as frames:
        return len(list(islice(frames, most)))


def playlist(*lines, end="#EXT-X-ENDLIST"):
    return "\r\n".join(["#EXTM3U", "#EXT-X-TARGETDURATION:1", *lines, end, ""]).encode()


def encrypted(data):
    padder = padding.PKCS7(128).padder()
    cipher = ciphers.Cipher(ciphers.algorithms.AES(KEY), ciphers.modes.CBC(bytes(16))).encryptor()
    return cipher.update(padder.update(data) + padder.finalize())


def site(pages, login=b"admin:hunter2[#"):
    def answer(request):
        given = base64.b64decode(request.headers.get("Authorization", "").removeprefix("Basic "))
        (pages[request.path] if given == login else asks_for_login("Basic"))(request)

    return answer


def test_a_trusted_stream_plays_through_redirects_playlists_and_keys():
    media = playlist('#EXT-X-KEY:METHOD=AES-128,URI="/key?a,b"', "#EXTINF:1,", "0.ts")
    pages = {
        "/": redirects("/hls/master"),
        "/hls/master": sends(b"#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=1\nlow.m3u8\n"),
        "/hls/low.m3u8": redirects("moved/low.m3u8"),
        "/hls/moved/low.m3u8": sends(gzip.compress(media), headers={"Content-Encoding": "gzip"}),
        "/hls/moved/0.ts": sends(encrypted(SECOND)),
        "/key?a,b": sends(KEY),
    }
    with camera_server(site(pages), certificate=TRUSTED) as host:
        assert count_frames(f"https://admin:hunter2[%23@{host}/") == 20


def test_a_live_playlist_is_loaded_again():
    first = "#EXTINF:1,", "0.ts"
    lists = [playlist(*first, end=""), playlist(*first, "#EXTINF:1,", "1.ts", end="")]

    def answer(request):
        data = SECOND if request.path.endswith(".ts") else lists.pop(0) if lists[1:] else lists[0]
        sends(data)(request)

    with camera_server(answer, certificate=TRUSTED) as host:
        assert count_frames(f"https://{host}/live.m3u8", most=25) == 25


@pytest.mark.parametrize(
    "lead_to",
    [
        lambda there: redirects(f"{there}/a.m3u8"),
        lambda there: sends(f"#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=1\n{there}/a.m3u8\n".encode()),
        lambda there: sends(playlist("#EXTINF:1,", f"{there}/0.ts")),
        lambda there: sends(playlist("#EXTINF:1,", "0.ts", "#EXTINF:1,", f"{there}/1.ts")),
        lambda there: sends(playlist(f'#EXT-X-MAP:URI="{there}/i.mp4"', "#EXTINF:1,", "0.ts")),
        lambda there: sends(
            playlist(f'#EXT-X-KEY:METHOD=AES-128,URI="{there}/key"', "#EXTINF:1,", "0.ts")
        ),
    ],
    ids=["redirect", "playlist", "segment", "later segment", "header", "key"],
)
@pytest.mark.parametrize(
    ("scheme", "certificate", "message"),
    [
        ("https", UNTRUSTED, "not trusted"),
        ("https", AUTHORITY.issue_cert("camera.invalid"), "not trusted"),
        ("http", None, "without TLS"),
    ],
    ids=["unknown authority", "other host", "no TLS"],
)
def test_no_request_reaches_an_unverified_server(lead_to, scheme, certificate, message, capfd):
    requests = []
    with camera_server(requests.append, certificate=certificate) as other:
        first = lead_to(f"{scheme}://admin:hunter2@{other}")
        with (
            camera_server(first, sends(SECOND), certificate=TRUSTED) as host,
            pytest.raises(Lost, match=message) as lost,
        ):
            count_frames(f"https://admin:hunter2@{host}/a.m3u8")
    assert not requests
    assert "hunter2" not in f"{lost.value} {capfd.readouterr()}"


def test_another_trusted_server_does_not_get_the_password():
    with camera_server(site({"/0.ts": sends(SECOND)}, b"admin:a"), certificate=TRUSTED) as other:
        first = sends(playlist("#EXTINF:1,", f"https://{other}/0.ts"))
        with camera_server(first, certificate=TRUSTED) as host, pytest.raises(Lost):
            count_frames(f"https://admin:a@{host}/a.m3u8")


def test_a_digest_login_works():
    def md5(text):
        return hashlib.md5(text.encode()).hexdigest()

    def answer(request):
        login = request.headers.get("Authorization", "Digest response=none")
        given = parse_keqv_list(parse_http_list(login.removeprefix("Digest ")))["response"]
        right = given == md5(f"{md5('admin:camera:hunter2')}:1:{md5('GET:/a?b')}")
        (sends(SECOND) if right else asks_for_login('Digest realm="camera", nonce="1"'))(request)

    with camera_server(answer, certificate=TRUSTED) as host:
        assert count_frames(f"https://admin:hunter2@{host}/a?b", most=10) == 10


def test_a_file_with_its_index_at_the_end_is_read_by_ranges(tmp_path):
    noise = np.random.default_rng(0).integers(0, 255, (10, 240, 320, 3), np.uint8)
    data = save_video(tmp_path / "a.mp4", noise).read_bytes()

    def answer(request):
        start = int(request.headers["Range"].removeprefix("bytes=").partition("-")[0])
        request.send_response(206)
        request.send_header("Content-Range", f"bytes {start}-{len(data) - 1}/{len(data)}")
        request.send_header("Content-Length", len(data) - start)
        request.end_headers()
        request.wfile.write(data[start:])

    with camera_server(answer, certificate=TRUSTED) as host:
        assert count_frames(f"https://{host}/a.mp4") == 10


@pytest.mark.parametrize("scheme", ["rtsps", "rtmps"])
@pytest.mark.parametrize("certificate", [TRUSTED, UNTRUSTED], ids=["trusted", "untrusted"])
def test_other_streams_talk_only_to_a_trusted_server(scheme, certificate):
    def listen():
        with suppress(OSError), server.accept()[0] as client:
            heard.extend(client.recv(99))

    heard = []
    plain = socket.create_server(("127.0.0.1", 0))
    with tls_context(certificate).wrap_socket(plain, server_side=True) as server:
        (thread := threading.Thread(target=listen, daemon=True)).start()
        with pytest.raises(Lost):
            count_frames(f"{scheme}://admin:hunter2@127.0.0.1:{server.getsockname()[1]}/a/b")
        thread.join()
    assert bool(heard) == (certificate is TRUSTED)
