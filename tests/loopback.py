"""A network camera on the loopback interface, which does what a test tells it to."""

import io
import ssl
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import av
import cv2


def transport_stream(frames, fps=20):
    """RGB frames as H.264 in MPEG-TS."""
    data = io.BytesIO()
    with av.open(data, "w", format="mpegts") as file:
        video = file.add_stream("libx264", fps, {"qp": "8", "preset": "ultrafast"})
        video.codec_context.height, video.codec_context.width = frames.shape[1:3]
        for image in frames:
            file.mux(video.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        file.mux(video.encode())
    return data.getvalue()


def sends(data, *, then_stalls=False, headers=None):
    """An answer that sends everything at once, and then hangs up or goes silent."""

    def answer(request):
        _begin(request, headers or {})
        request.wfile.write(data)
        if then_stalls:
            request.server.over.wait()

    return answer


def motion_jpeg(frames, pause):
    """An answer that sends JPEGs, which carry no times, for as long as they are read."""

    def answer(request):
        _begin(request, {"Content-Type": "multipart/x-mixed-replace; boundary=frame"})
        while True:
            for image in frames:
                data = cv2.imencode(".jpg", image[..., ::-1])[1].tobytes()
                head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n"
                request.wfile.write(head % len(data) + data + b"\r\n")
                time.sleep(pause)

    return answer


def redirects(url):
    return lambda request: _begin(request, {"Location": url}, 302)


def asks_for_login(challenge):
    return lambda request: _begin(request, {"WWW-Authenticate": challenge}, 401)


def refuses(status):
    return lambda request: request.send_error(status)


@contextmanager
def camera_server(*answers, certificate=None):
    """Give each request the next answer, or else the last. Yields `host:port`.

    With a `certificate` from trustme, it speaks TLS.
    """
    waiting = list(answers)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            with suppress(OSError):
                (waiting.pop(0) if len(waiting) > 1 else waiting[0])(self)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.over = threading.Event()
        if certificate:
            server.socket = tls_context(certificate).wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.over.set()
            server.shutdown()


def tls_context(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    certificate.configure_cert(context)
    return context


def _begin(request, headers, status=200):
    request.send_response(status)
    for name, value in headers.items():
        request.send_header(name, value)
    request.end_headers()
