#!/usr/bin/env python3
"""A client of Torpor's HTTP/JSON API, with Python's standard library alone.

Import the class, or run this file beside `torpor up` for a short tour.
proto/openapi.json describes every method.
"""

import http.client
import json
import os
import ssl
import struct
import sys
import uuid
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

FRAME_HEAD = struct.Struct(">BI")
LAST_FRAME = 2


class TorporError(Exception):
    """`code` is a status such as "not_found", and `reason` a stable name for the cause."""

    def __init__(self, code, message, reason=None):
        super().__init__(message)
        self.code, self.reason = code, reason


class Torpor:
    def __init__(self, url, token, ingress=None, ca_file=None, timeout=600):
        self.url, self.token, self.ingress = url, token, ingress
        self.ca_file, self.timeout = ca_file, timeout

    @classmethod
    def local(cls):
        """The `torpor up` of this user, found as the torpor command finds it."""
        share = os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share"
        file = Path(os.environ.get("TORPOR_DATA") or Path(share) / "torpor") / "connection.json"
        if not file.exists():
            message = f'There is no {file}. Start "torpor up", or set TORPOR_DATA.'
            raise TorporError("unavailable", message)
        found = json.loads(file.read_bytes())
        return cls(found["http"], found["token"], found["ingress"], found.get("caFile"))

    def call(self, method, **request):
        """Calls a method such as "ateapi.Control/GetActor". Answers leave out zero values."""
        with self._post(method, "application/json", json.dumps(request).encode()) as response:
            return json.load(response)

    def items(self, method, field, **request):
        """What every page of a list has in this field."""
        while True:
            page = self.call(method, **request)
            yield from page.get(field, [])
            request["pageToken"] = page.get("nextPageToken")
            if not request["pageToken"]:
                return

    def stream(self, method, **request):
        """The answers of a method that streams them."""
        body = json.dumps(request).encode()
        frame = FRAME_HEAD.pack(0, len(body)) + body
        with self._post(method, "application/connect+json", frame) as response:
            while True:
                flags, length = FRAME_HEAD.unpack(_read_exactly(response, FRAME_HEAD.size))
                message = json.loads(_read_exactly(response, length))
                if flags & LAST_FRAME:
                    break
                yield message
        if "error" in message:
            error, reasons = message["error"], message.get("metadata", {}).get("torpor-reason")
            raise TorporError(error["code"], error.get("message"), reasons and reasons[0])

    def fetch(self, actor, path="/", method="GET", body=None):
        """Sends a request to the actor ATESPACE/NAME, which wakes it. Gives the status and the body."""
        if not self.ingress:
            raise ValueError("Give the client the URL of the router as `ingress`.")
        headers = {"ate-target-actor": actor, "torpor-token": self.token}
        with self._send(self.ingress, method, path, headers, body) as response:
            return response.status, response.read()

    @contextmanager
    def _post(self, method, content_type, body):
        headers = {"authorization": f"Bearer {self.token}", "content-type": content_type}
        with self._send(self.url, "POST", f"/{method}", headers, body) as response:
            if response.status == 200:
                yield response
            elif response.getheader("content-type") == "application/json":
                error = json.load(response)
                reason = response.getheader("torpor-reason")
                raise TorporError(error.get("code"), error.get("message"), reason)
            else:
                raise TorporError("unknown", f"{self.url} answered {response.status}.")

    @contextmanager
    def _send(self, url, method, path, headers, body):
        # Not urllib.request, which would carry the token wherever an actor redirects it.
        origin = urlsplit(url)
        if origin.scheme == "https":
            trust = ssl.create_default_context(cafile=self.ca_file)
            connection = http.client.HTTPSConnection(origin.netloc, timeout=self.timeout, context=trust)
        else:
            connection = http.client.HTTPConnection(origin.netloc, timeout=self.timeout)
        with closing(connection):
            connection.request(method, path, body, headers)
            yield connection.getresponse()


def _read_exactly(response, length):
    data = response.read(length)
    if len(data) < length:
        raise TorporError("unavailable", "The stream broke off.")
    return data


def tour(torpor, template):
    """Makes an actor of the template ATESPACE/NAME, lets it sleep, wakes it, and deletes it."""
    atespace, _, template_name = template.partition("/")
    ref = {"atespace": atespace, "name": f"python-{uuid.uuid4().hex[:8]}"}
    name = f"{atespace}/{ref['name']}"

    def ask():
        status, body = torpor.fetch(name)
        print("It answers", status, body.decode().strip())

    actor = {"metadata": ref, "actorTemplate": {"atespace": atespace, "name": template_name}}
    torpor.call("ateapi.Control/CreateActor", actor=actor)
    print("Created", name)
    try:
        ask()
        suspended = torpor.call("ateapi.Control/SuspendActor", actor=ref)
        print("It is", suspended["actor"]["status"]["state"])
        ask()
        actors = torpor.items("ateapi.Control/ListActors", "actors", atespace=atespace)
        print("Actors:", *(actor["metadata"]["name"] for actor in actors))
        answers = torpor.stream("torpor.v1.LogService/ReadEvents", kind="actor", **ref)
        print("Events:", *(event["type"] for answer in answers for event in answer.get("events", [])))
    finally:
        torpor.call("ateapi.Control/DeleteActor", actor=ref, anyState=True)
    try:
        torpor.call("ateapi.Control/GetActor", actor=ref)
    except TorporError as error:
        print("Deleted, so now:", error.code)


if __name__ == "__main__":
    try:
        tour(Torpor.local(), sys.argv[1] if len(sys.argv) > 1 else "demo/counter")
    except (TorporError, OSError) as failure:
        sys.exit(f"error: {failure}")
