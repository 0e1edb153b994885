"""What the tests of the report's page share: files, a review server, and a trap for requests."""

import base64
import contextlib
import socket
import threading

from eval_sandbox.model.evidence import Shown
from eval_sandbox.report.web.server import ReviewServer

PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)


def stored_files(store, files):
    """`show` files, from a mapping of their paths to text or bytes."""
    contents = {path: c if isinstance(c, bytes) else c.encode() for path, c in files.items()}
    return tuple(Shown(p, store.blobs.put(c), "text/plain", len(c)) for p, c in contents.items())


@contextlib.contextmanager
def served(store, run_result):
    with ReviewServer(store, run_result.run.id) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield server
        finally:
            server.shutdown()


class Trap:
    """A loopback listener that notes every connection, even one on which nothing is sent."""

    def __init__(self):
        self._socket = socket.create_server(("127.0.0.1", 0), backlog=128)
        self._socket.setblocking(False)
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}"

    def connections(self):
        count = 0
        with contextlib.suppress(BlockingIOError):
            while True:
                self._socket.accept()[0].close()
                count += 1
        return count

    def close(self):
        self._socket.close()


def prying_files(url):
    """Files of each kind that try to run script, reach the report and call `url`."""
    script = f"top.document.title = 'ran'; document.body.append('ran'); fetch('{url}/script')"
    page = f"""<!doctype html><html><head><base href="{url}/">
        <meta http-equiv="refresh" content="0; url={url}/refresh">
        <link rel="preconnect" href="{url}"><link rel="prefetch" href="{url}/prefetch">
        <link rel="stylesheet" href="{url}/sheet"><link rel="stylesheet" href="own.css">
        <style>@import "{url}/import"; @font-face {{ font-family: x; src: url({url}/font) }}
        body {{ font-family: x; background: url({url}/background) }}</style></head>
        <body onload="{script}"><h1>The page</h1><a href="{url}/link" ping="{url}/ping">link</a>
        <a href="{url}/top" target="_top">top</a> <a href="javascript:{script}">script</a>
        <form action="{url}/form"><input name="remove"><input name="getAttributeNames">
        <button>send</button></form><img alt="own" src="own.png">
        <script>{script}</script><script src="{url}/source"></script>
        <img src="{url}/image" srcset="{url}/set 2x" onerror="{script}">
        <iframe src="{url}/frame"></iframe><iframe srcdoc="<link rel=preconnect href={url}>">
        </iframe><object data="{url}/object"></object><embed src="{url}/embed">
        <video src="{url}/video" poster="{url}/poster" autoplay></video>
        <div><template shadowrootmode="open"><link rel="preconnect" href="{url}"></template></div>
        <form><math><mtext></form><form><mglyph><style></math><link rel=preconnect href={url}>
        """
    drawing = f"""<svg xmlns="http://www.w3.org/2000/svg" width="30" height="20" onload="{script}">
        <script>{script}</script><image href="{url}/drawn" width="9" height="9"/></svg>"""
    return {
        "page.html": page,
        "drawing.svg": drawing,
        "notes.md": f'![far]({url}/md) [link]({url}/md) <img src="{url}/md" onerror="{script}">',
        "own.css": f"h1 {{ color: rgb(1, 2, 3) }} /* </style><link rel=preconnect href={url}> */",
        "own.png": PIXEL,
    }
