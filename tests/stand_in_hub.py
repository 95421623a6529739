"""Enough of the Hub's HTTP interface, on loopback, to push models and load them again."""

import base64
import hashlib
import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class StandInHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.commits = {}  # for each repository, its files after each commit


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/api/repos/create":
            request = json.loads(body)
            repo = f"{request.get('organization') or 'someone'}/{request['name']}"
            self.server.commits.setdefault(repo, [{}])
            return self.reply({"url": f"{self.server.url}/{'spaces/' * (request.get('type') == 'space')}{repo}"})
        if "/preupload/" in self.path:
            return self.reply(
                {
                    "files": [
                        {"path": file["path"], "uploadMode": "regular", "shouldIgnore": False}
                        for file in json.loads(body)["files"]
                    ]
                }
            )
        if found := re.match(r"/api/(?:models|spaces)/(.*)/commit/", self.path):
            commits = self.server.commits[found[1]]
            files = [line["value"] for line in map(json.loads, body.splitlines()) if line["key"] == "file"]
            commits.append(commits[-1] | {file["path"]: base64.b64decode(file["content"]) for file in files})
            sha = f"{len(commits) - 1:040x}"
            return self.reply({"commitUrl": f"{self.server.url}/{found[1]}/commit/{sha}", "commitOid": sha})
        return self.reply({})

    def do_GET(self):
        found = re.match(r"(/api/models)?/([^/]+/[^/?]+)(?:/(\w+)/([^/?]+))?/?([^?]*)", self.path)
        if not found or found[2] not in self.server.commits:
            return self.reply({}, 404, {"X-Error-Code": "RepoNotFound"})
        is_api, repo, action, revision, name = found.groups()
        commits = self.server.commits[repo]
        number = len(commits) - 1 if revision in (None, "main") else int(revision, 16)
        files, sha = commits[number], f"{number:040x}"
        if is_api and action != "tree":
            return self.reply({"id": repo, "sha": sha, "siblings": [{"rfilename": name} for name in files]})
        if is_api and not name:
            return self.reply(
                [
                    {"type": "file", "path": name, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
                    for name, data in files.items()
                ]
            )
        if name not in files:
            return self.reply({}, 404, {"X-Error-Code": "EntryNotFound"})
        return self.reply(files[name], 200, {"X-Repo-Commit": sha, "ETag": hashlib.sha1(files[name]).hexdigest()})

    do_HEAD = do_GET

    def reply(self, content, status=200, headers=()):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {**dict(headers), "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *unused):
        pass
