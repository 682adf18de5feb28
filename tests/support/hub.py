"""A model hub on loopback that serves one folder, and can fail as real downloads do."""

import contextlib
import hashlib
import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

NAME = "someone/tiny"
_COMMIT = "a" * 40


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_GET(self):
        hub, path = self.server, urlsplit(self.path).path
        hub.requests.append(path)
        file, kind = (
            hub.folder / re.sub(r".*/resolve/\w+/", "", path).lstrip("/"),
            "models/" if hub.name == NAME else "",
        )
        files = {str(one.relative_to(hub.folder)): one.stat().st_size for one in hub.folder.rglob("*.*")}
        if "/tree/" in path:
            listed = [
                {"type": "file", "path": name, "size": size, "oid": _COMMIT} for name, size in files.items()
            ]
            self._answer(200, json.dumps(listed).encode())
        elif path.removesuffix("/revision/main") == f"/api/{kind}{hub.name}":
            listed = [{"rfilename": name, "size": size} for name, size in files.items()]
            self._answer(200, json.dumps({"id": hub.name, "sha": _COMMIT, "siblings": listed}).encode())
        elif hub.fault == "gated":
            self._answer(401, b"{}")
        elif path.startswith(f"/{hub.name}/resolve/") and file.is_file():
            self._answer(200, file.read_bytes(), hub.fault if file.suffix == ".safetensors" else None)
        else:
            self._answer(404, b"{}")

    do_HEAD = do_GET

    def _answer(self, status, body, fault=None):
        if fault == "cut" and "Range" in self.headers:
            status, body = 403, b""
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", f'"{hashlib.sha256(body).hexdigest()}"')
        self.send_header("X-Repo-Commit", _COMMIT)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[: len(body) // 2] if fault else body)
            self.server.stalled |= fault == "stall"
            while fault == "stall" and self.server.fault:
                time.sleep(0.05)


@contextlib.contextmanager
def serving(folder, cache, name=NAME):
    hub = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    hub.folder, hub.fault, hub.stalled, hub.requests = folder, None, False, []
    hub.name = name
    hub.environment = {
        "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
        "HF_HOME": str(cache),
        "HF_HUB_CACHE": str(cache / "hub"),
        "NO_PROXY": "127.0.0.1",
    }
    threading.Thread(target=hub.serve_forever, daemon=True).start()
    try:
        yield hub
    finally:
        hub.fault = None
        hub.shutdown()
        hub.server_close()
