"""The files of the pages, read once, so that the page still works if the disk fails."""

from pathlib import Path

from firedamp.service.web.server import Reply, Routes

_TYPES = {
    ".css": "text/css; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".svg": "image/svg+xml",
}


def page_files(page: str) -> Routes:
    """`page` names the script and the body that go into the frame, `index.html`."""
    folder = Path(__file__).with_name("static")
    frame, body = ((folder / f"{name}.html").read_bytes() for name in ("index", page))
    whole = frame.replace(b"PAGE.js", f"{page}.js".encode()).replace(b"<!-- PAGE -->", body)
    replies = {"/": Reply(whole, "text/html; charset=utf-8")} | {
        f"/{file.name}": Reply(file.read_bytes(), kind)
        for file in folder.rglob("*")
        if (kind := _TYPES.get(file.suffix))
    }
    return dict.fromkeys(replies, lambda request: replies[request["PATH_INFO"]])
