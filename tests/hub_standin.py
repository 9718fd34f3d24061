"""A stand-in for the Hugging Face Hub on loopback, with enough of its API for the real clients."""

import base64
import hashlib
import json
import os
import re
import sys
import threading
import time
import traceback
from concurrent.futures import wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlencode, urlsplit

from tests import xet_standin

API_PATH = re.compile(
    r"/api/(datasets|spaces|models)/([^/]+/[^/]+)(?:/([\w-]+)(?:/([^/]+)(?:/(.+))?)?)?"
)
FILE_PATH = re.compile(r"(?:/(datasets|spaces))?/([^/]+/[^/]+)/resolve/([^/]+)/(.+)")
LARGE = (".parquet", ".gz")
HANG = "hang"
STAY_ON_LOOPBACK = "import datasets.config; datasets.config.USE_PARQUET_EXPORT = False\n"


def blob_id(data):
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()


def held_id(files, path):
    """What lets the client leave out a file that has not changed."""
    if path not in files:
        return None
    return hashlib.sha256(files[path]).hexdigest() if path.endswith(LARGE) else blob_id(files[path])


class Refusal(Exception):
    def __init__(self, status, message, code=None):
        self.status, self.message, self.code = status, message, code


@dataclass
class Repo:
    created_with: dict
    commits: dict = field(default_factory=lambda: {"0" * 40: {}})
    tags: dict = field(default_factory=dict)
    variables: dict = field(default_factory=dict)
    secrets: dict = field(default_factory=dict)
    host: str | None = None
    facts: dict = field(default_factory=dict)
    pull_requests: list = field(default_factory=list)

    @property
    def head(self):
        return next(reversed(self.commits))

    @property
    def files(self):
        return self.commits[self.head]

    @property
    def sdk(self):
        stated = re.search(rb"^sdk: (\w+)", self.files.get("README.md", b""), re.MULTILINE)
        return stated[1].decode() if stated else self.created_with.get("sdk")

    def resolve(self, revision):
        commit = self.head if revision in (None, "main") else self.tags.get(revision, revision)
        if commit not in self.commits:
            raise Refusal(404, "Revision not found", "RevisionNotFound")
        return commit


@dataclass
class Hub:
    """`repos` is keyed by ("datasets" or "spaces", name). `refuse` maps path parts to codes.

    A request that is refused with `HANG` waits until that is lifted, and then fails. One in
    `misreport` is carried out, and then answered with that code. `signs_in` is the token that the
    sign-in page grants, if any.
    """

    url: str = ""
    users: dict = field(default_factory=lambda: {"hf_maintainer": "maintainer"})
    repos: dict = field(default_factory=dict)
    large_files: dict = field(default_factory=dict)
    refuse: dict = field(default_factory=dict)
    misreport: dict = field(default_factory=dict)
    has_xet: bool = False
    xorbs: dict = field(default_factory=dict)
    signs_in: str | None = None
    hung: threading.Event = field(default_factory=threading.Event)
    requests: list = field(default_factory=list)
    lock: threading.Lock = field(default_factory=threading.Lock)

    def environment(self, home, token="hf_maintainer"):
        """The variables under which a new process talks to this Hub and to nothing else."""
        return {name: value for name, value in os.environ.items() if name != "HF_TOKEN"} | {
            "HF_ENDPOINT": self.url,
            "HF_HOME": str(home),
            "HF_DATASETS_CACHE": str(home / "datasets"),
            "HF_HUB_DISABLE_XET": "0" if self.has_xet else "1",
            "HF_XET_TELEMETRY_ENABLED": "0",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_UPDATE_DOWNLOAD_COUNTS": "0",
            **({"HF_TOKEN": token} if token else {}),
        }

    def wait_until_hung(self, futures, _):
        """In place of `concurrent.futures.wait`, whose time is then up when a request hangs."""
        while (waited := wait(futures, 0.01)).not_done and not self.hung.is_set():
            pass
        self.hung.clear()
        return waited

    def repo(self, kind, name):
        if (kind, name) not in self.repos:
            raise Refusal(404, "Repository not found", "RepoNotFound")
        return self.repos[kind, name]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle_request(self):
        self.hub, url = self.server.hub, urlsplit(self.path)
        self.query = parse_qs(url.query)
        self.body = self.read_body()
        self.hub.requests.append((self.command, url.path))
        try:
            for part, status in list(self.hub.refuse.items()):
                if part in url.path and status == HANG:
                    self.hub.hung.set()
                    while self.hub.refuse.get(part) == HANG:
                        time.sleep(0.02)
                    status = self.hub.refuse.get(part, 400)
                if part in url.path:
                    raise Refusal(status, "Refused by the stand-in")
            with self.hub.lock:
                self.route(url.path)
        except Refusal as refusal:
            code = {"X-Error-Code": refusal.code} if refusal.code else {}
            self.send({"error": refusal.message}, refusal.status, code)

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = handle_request

    def read_body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def send(self, body, status=200, headers=None):
        status = next((s for part, s in self.hub.misreport.items() if part in self.path), status)
        is_json = not isinstance(body, bytes)
        data = json.dumps(body).encode() if is_json else body
        self.send_response(status)
        kind = "application/json" if is_json else "application/octet-stream"
        usual = {"Content-Length": len(data), "Content-Type": kind}
        for name, value in (usual | (headers or {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    def user(self):
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        if token not in self.hub.users:
            raise Refusal(401, "Invalid credentials in Authorization header")
        return self.hub.users[token]

    def require_owner(self, name):
        if self.user() != name.split("/")[0]:
            raise Refusal(403, "You don't have the rights to write under this namespace")

    def route(self, path):
        if path == "/api/whoami-v2":
            self.send({"type": "user", "name": self.user(), "orgs": []})
        elif path == "/api/validate-yaml":
            self.send({})
        elif path == "/api/repos/create":
            self.create_repo(json.loads(self.body))
        elif path.endswith("/info/lfs/objects/batch"):
            self.send({"objects": [self.upload_slot(o) for o in json.loads(self.body)["objects"]]})
        elif path.startswith("/large/"):
            self.hub.large_files[path.removeprefix("/large/")] = self.body
            self.send({})
        elif path.startswith("/xet/"):
            self.xet(*path.split("/")[2:])
        elif path.startswith(("/.well-known/", "/oauth/")):
            self.sign_in(path)
        elif found := FILE_PATH.fullmatch(path):
            self.download(*map(unquote, found.groups("models")))
        elif found := API_PATH.fullmatch(path):
            kind, name, action, revision, inside = (p and unquote(p) for p in found.groups())
            respond = getattr(self, f"api_{(action or 'revision').replace('-', '_')}", None)
            if respond is None:
                raise Refusal(404, f"The stand-in has no {action}")
            respond(self.hub.repo(kind, name), name, revision, inside)
        else:
            raise Refusal(404, f"The stand-in has no {path}")

    def sign_in(self, path):
        token = self.hub.signs_in
        if path == "/oauth/authorize":
            answer = {"code": "1"} if token else {"error": "access_denied"}
            query = urlencode(answer | {"state": self.query["state"][0]})
            self.send({}, 302, {"Location": f"{self.query['redirect_uri'][0]}&{query}"})
        elif path == "/oauth/token":
            user = dict.fromkeys(("name", "preferred_username"), self.hub.users[token])
            granted = {"access_token": token, "token_type": "bearer", "expires_in": 3600}
            self.send(granted | {"scope": "", "userinfo": user | {"profile": "", "picture": ""}})
        else:
            pages = {"authorization_endpoint": "authorize", "token_endpoint": "token"}
            urls = {key: f"{self.hub.url}/oauth/{page}" for key, page in pages.items()}
            self.send(urls | {"issuer": self.hub.url})

    def xet(self, version, action, *rest):
        held = self.hub.large_files
        if (version, action) == ("v1", "xorbs"):
            self.hub.xorbs[rest[-1]] = self.body
            self.send({"was_inserted": True})
        elif (version, action) == ("v1", "shards"):
            held |= xet_standin.files_in(self.body, self.hub.xorbs)
            self.send({"result": 1})
        elif (version, action) == ("v1", "reconstructions"):
            if not self.headers.get("Range", "bytes=0-").startswith("bytes=0-"):
                raise Refusal(416, "Past the end")
            url = f"{self.hub.url}/xet/stored/{rest[0]}"
            self.send(xet_standin.reconstruction(rest[0], held[rest[0]], url))
        elif version == "stored":
            self.send(xet_standin.xorb_of(held[action]), 206)
        else:
            raise Refusal(404, f"The stand-in's Xet has no {version}/{action}")

    def api_xet_read_token(self, *_):
        url, expiry = f"{self.hub.url}/xet", 2**33
        headers = {"Cas-Url": url, "Access-Token": "xet", "Token-Expiration": expiry}
        body = {"casUrl": url, "accessToken": "xet", "exp": expiry}
        self.send(body, 200, {f"X-Xet-{name}": value for name, value in headers.items()})

    api_xet_write_token = api_xet_read_token

    def create_repo(self, asked):
        kind, name = (
            f"{asked['type']}s",
            f"{asked.get('organization') or self.user()}/{asked['name']}",
        )
        self.require_owner(name)
        existed = (kind, name) in self.hub.repos
        self.hub.repos.setdefault((kind, name), Repo(asked))
        self.send({"url": f"{self.hub.url}/{kind}/{name}"}, 409 if existed else 200)

    def upload_slot(self, described):
        return described | {
            "actions": {"upload": {"href": f"{self.hub.url}/large/{described['oid']}"}}
        }

    def download(self, kind, name, revision, path):
        repo = self.hub.repo(kind, name)
        commit = repo.resolve(revision)
        if (data := repo.commits[commit].get(path)) is None:
            raise Refusal(404, "Entry not found", "EntryNotFound")
        headers = {"ETag": f'"{hashlib.sha256(data).hexdigest()}"', "X-Repo-Commit": commit}
        if self.hub.has_xet and path.endswith(LARGE):
            headers["X-Xet-Hash"] = held_id(repo.commits[commit], path)
            route = f"{self.hub.url}/api/{kind}/{name}/xet-read-token/{commit}"
            headers["X-Xet-Refresh-Route"] = route
        if span := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")):
            start, end = int(span[1]), int(span[2] or len(data) - 1)
            headers["Content-Range"] = f"bytes {start}-{end}/{len(data)}"
            self.send(data[start : end + 1], 206, headers)
        else:
            self.send(data, 200, headers)

    def api_revision(self, repo, name, revision, _):
        commit = repo.resolve(revision)
        siblings = [{"rfilename": path} for path in repo.commits[commit]]
        self.send(
            {"id": name, "sha": commit, "siblings": siblings}
            | {"private": repo.created_with.get("visibility") == "private"}
            | {"host": repo.host, "sdk": repo.sdk}
            | repo.facts
        )

    def api_refs(self, repo, *_):
        def listed(targets):
            return [{"name": n, "ref": n, "targetCommit": target} for n, target in targets.items()]

        branches, tags = listed({"main": repo.head}), listed(repo.tags)
        self.send({"branches": branches, "tags": tags, "converts": []})

    def api_commits(self, repo, *_):
        rest = {"authors": [], "date": "2026-01-01T00:00:00.000Z", "title": "", "message": ""}
        self.send([{"id": commit} | rest for commit in repo.commits])

    def entries(self, repo, revision):
        files = repo.commits[repo.resolve(revision)]
        folders = {p.rsplit("/", n)[0] for p in files for n in range(1, p.count("/") + 1)}
        return [
            {"type": "directory", "path": path, "oid": "0", "size": 0} for path in sorted(folders)
        ] + [
            {"type": "file", "path": path, "size": len(data), "oid": blob_id(data)}
            for path, data in files.items()
        ]

    def api_tree(self, repo, _, revision, inside):
        prefix = f"{inside}/" if inside else ""
        below = [
            entry for entry in self.entries(repo, revision) if entry["path"].startswith(prefix)
        ]
        if inside and not below:
            raise Refusal(404, "Entry not found", "EntryNotFound")
        is_recursive = self.query.get("recursive", [""])[0].lower() == "true"
        self.send([e for e in below if is_recursive or "/" not in e["path"].removeprefix(prefix)])

    def api_paths_info(self, repo, _, revision, __):
        paths = parse_qs(self.body.decode())["paths"]
        self.send([entry for entry in self.entries(repo, revision) if entry["path"] in paths])

    def require_writer(self, name):
        """Anyone who is signed in may propose a change."""
        if "create_pr" in self.query:
            self.user()
        else:
            self.require_owner(name)

    def api_preupload(self, repo, name, _, __):
        self.require_writer(name)
        modes = [
            {
                "path": file["path"],
                "uploadMode": "lfs" if file["path"].endswith(LARGE) else "regular",
                "shouldIgnore": False,
                "oid": held_id(repo.files, file["path"]),
            }
            for file in json.loads(self.body)["files"]
        ]
        self.send({"files": modes})

    def api_commit(self, repo, name, _, __):
        self.require_writer(name)
        files = dict(repo.files)
        for line in map(json.loads, self.body.splitlines()):
            kind, value = line["key"], line["value"]
            if kind == "header" and value.get("parentCommit", repo.head) != repo.head:
                raise Refusal(412, "A commit has happened since")
            if kind == "file":
                files[value["path"]] = base64.b64decode(value["content"])
            elif kind == "lfsFile":
                files[value["path"]] = self.hub.large_files[value["oid"]]
            elif kind == "deletedFile":
                del files[value["path"]]
            elif kind == "deletedFolder":
                folder = value["path"].rstrip("/") + "/"
                files = {path: data for path, data in files.items() if not path.startswith(folder)}
        commit = hashlib.sha1(repo.head.encode() + self.body).hexdigest()
        answer = {"commitOid": commit, "success": True}
        if "create_pr" in self.query:
            repo.pull_requests.append(files)
            answer["pullRequestUrl"] = f"{self.hub.url}/{name}/discussions/1"
        else:
            repo.commits[commit] = files
        self.send(answer | {"commitUrl": f"{self.hub.url}/datasets/{name}/commit/{commit}"})

    def settings(self, held, name, show):
        self.require_owner(name)
        if self.command == "POST":
            asked = json.loads(self.body)
            held[asked["key"]] = asked["value"]
        elif self.command == "DELETE":
            del held[json.loads(self.body)["key"]]
        self.send({key: show(value) for key, value in held.items()})

    def api_variables(self, repo, name, _, __):
        self.settings(repo.variables, name, lambda value: {"value": value})

    def api_secrets(self, repo, name, _, __):
        self.settings(repo.secrets, name, lambda value: {})

    def api_runtime(self, *_):
        self.send({"stage": "RUNNING", "hardware": {}})

    def api_tag(self, repo, name, revision, _):
        self.require_owner(name)
        tag = json.loads(self.body)["tag"]
        if tag in repo.tags:
            raise Refusal(409, "Tag exists")
        repo.tags[tag] = repo.resolve(revision)
        self.send({})


def _unless_disconnected(*_):
    if not isinstance(sys.exception(), ConnectionError):
        traceback.print_exc()


@contextmanager
def running_hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        # A client that has given up is gone when its answer is written.
        server.handle_error = _unless_disconnected
        server.hub = Hub(url=f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server.hub
        finally:
            server.hub.refuse.clear()
            server.shutdown()
