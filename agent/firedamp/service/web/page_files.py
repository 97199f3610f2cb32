"""The files of the pages, held in memory: no request names a file, and no disk fails a page."""

from functools import partial
from importlib.resources import files

from firedamp.service.web.server import Reply, Routes

_TYPES = {
    "css": "text/css; charset=utf-8",
    "js": "text/javascript; charset=utf-8",
    "svg": "image/svg+xml",
}


def page_files(page: str) -> Routes:
    """`page` names the script and the body that go into the frame, `index.html`."""
    folder = files(__package__).joinpath("static")
    frame, body = (folder.joinpath(f"{name}.html").read_bytes() for name in ("index", page))
    whole = frame.replace(b"PAGE.js", f"{page}.js".encode()).replace(b"<!-- PAGE -->", body)
    return {"/": partial(Reply, whole, "text/html; charset=utf-8")} | {
        f"/{file.name}": partial(Reply, file.read_bytes(), kind)
        for file in (*folder.iterdir(), *folder.joinpath("vendor").iterdir())
        if (kind := _TYPES.get(file.name.rpartition(".")[2]))
    }
