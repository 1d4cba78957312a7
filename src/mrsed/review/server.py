"""Serves a review to one browser on this machine."""

import logging
import secrets
import socket
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from flask import Flask, Response, abort, request
from pydantic import BaseModel, Field, StringConstraints, ValidationError
from werkzeug.exceptions import NotFound
from werkzeug.middleware.dispatcher import DispatcherMiddleware
from werkzeug.serving import BaseWSGIServer, make_server

from mrsed.errors import InputError
from mrsed.review import clips
from mrsed.review.session import Session

_LOOPBACK = "127.0.0.1"
_AHEAD = 3  # detections that the page is told of, so that it can fetch their clips early
_MAX_SECONDS, _MAX_SAMPLES = 120, 6_000_000  # of a clip
_PAGE = {
    "index.html": "text/html",
    "style.css": "text/css",
    "review.js": "text/javascript",
    "view.js": "text/javascript",
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_Index = Annotated[int, Field(ge=0)]


class _Stretch(BaseModel, allow_inf_nan=False):
    recording: _Index
    start: Annotated[float, Field(ge=0)]
    seconds: Annotated[float, Field(gt=0, le=_MAX_SECONDS)]
    top: Annotated[int, Field(ge=500)] = 500
    slowing: Annotated[int, Field(ge=1, le=50)] = 1


class _Event(BaseModel, allow_inf_nan=False):
    onset: float
    offset: float
    label: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500)]


class _Step(BaseModel, allow_inf_nan=False):
    """What the page did to the detection `id`, and what it wants to be shown afterwards."""

    action: Literal["look", "yes", "no", "skip", "add", "undo"] = "look"
    id: _Index = 0
    event: _Event | None = None
    label: _Index | None = None
    skipped: bool = False
    wanted: Annotated[float, Field(gt=0, le=1)] = 0.9


def _take(session: Session, step: _Step) -> dict[str, Any]:
    event = (step.event.onset, step.event.offset, step.event.label) if step.event else None
    undone = notice = None
    if step.action == "undo":
        undone = session.undo()
    elif step.action != "look":
        if step.id >= len(session.detections) or (step.action == "add" and not event):
            abort(400)
        if step.action == "add" and event:
            session.add(session.describe(step.id)["recording"], *event)
        elif session.is_judged(step.id):
            notice = "That detection already had a verdict, from another tab or the file, which stands."
        else:
            session.judge(step.id, {"yes": True, "no": False}.get(step.action), event)
    return {
        "notice": notice,
        "undone": None if undone is None else session.describe(undone),
        "queue": list(map(session.describe, session.upcoming(_AHEAD, step.label, step.skipped))),
        "classes": [session.summary(label, step.wanted) for label in range(len(session.classes))],
        "newClasses": list(session.new_classes),
    }


def make_app(session: Session, sample_rate: int, frame_seconds: float) -> Flask:
    """The detector's `sample_rate` and `frame_seconds` set the scale of the pictures."""
    app, lock = Flask(__name__, static_folder=None), threading.Lock()
    app.config.update(TRUSTED_HOSTS=[_LOOPBACK, "localhost"], MAX_CONTENT_LENGTH=1 << 16)

    @app.before_request
    def refuse_other_sites() -> None:
        own = f"http://{request.host}"
        is_foreign = request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
        if is_foreign or request.headers.get("Origin", own) != own:
            abort(403)

    @app.after_request
    def restrict(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    def as_text(status: int) -> Callable[[Exception], Response]:
        return lambda error: Response(str(error).encode(errors="replace"), status, mimetype="text/plain")

    for fault, status in ((InputError, 409), (OSError, 409), (ValidationError, 400)):
        app.register_error_handler(fault, as_text(status))

    @app.get("/")
    @app.get("/<name>")
    def page(name: str = "index.html") -> Response:
        if name not in _PAGE:
            abort(404)
        return Response((Path(__file__).with_name("page") / name).read_bytes(), mimetype=_PAGE[name])

    @app.get("/about")
    def about() -> dict[str, Any]:
        limits = {"maxSeconds": _MAX_SECONDS, "maxSamples": _MAX_SAMPLES}
        return {"file": str(session.file.path), "rate": sample_rate, "frameSeconds": frame_seconds, **limits}

    @app.post("/step")
    def step() -> dict[str, Any]:
        with lock:
            session.refresh()
            return _take(session, _Step.model_validate(request.get_json()))

    @app.get("/clip/<any(picture, sound, marks):kind>")
    def clip(kind: str) -> Response | list[dict[str, Any]]:
        asked = _Stretch.model_validate(request.args.to_dict())
        if asked.recording >= len(session.found):
            abort(404)
        path, seconds, rate, _ = session.found[asked.recording]
        if asked.start >= seconds or asked.seconds * max(rate, 2 * asked.top) > _MAX_SAMPLES + rate:
            abort(400)
        if kind == "picture":
            return Response(clips.picture(path, asked.start, asked.seconds, asked.top), mimetype="image/png")
        if kind == "sound":
            wave = clips.sound(path, asked.start, asked.seconds, rate, asked.slowing)
            return Response(wave, mimetype="audio/wav")
        with lock:
            return session.marks(asked.recording, asked.start, asked.start + asked.seconds)

    return app


def listen(port: int) -> socket.socket:
    """Open that port of the loopback address, or any free port if it is 0."""
    try:
        return socket.create_server((_LOOPBACK, port))
    except OSError as error:
        raise InputError(f"cannot listen on port {port} ({error.strerror}); choose another") from error


def serve(app: Flask, listener: socket.socket) -> tuple[BaseWSGIServer, str]:
    """Return a server that is yet to be run, and its address, whose secret keeps other users out."""
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    secret, port = secrets.token_urlsafe(16), listener.getsockname()[1]
    mounted = DispatcherMiddleware(NotFound(), {f"/{secret}": app})
    server = make_server(_LOOPBACK, port, mounted, threaded=True, fd=listener.fileno())
    return server, f"http://{_LOOPBACK}:{port}/{secret}/"
