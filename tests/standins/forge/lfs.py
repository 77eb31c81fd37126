"""Git LFS: the batch call, locks, and a store whose URLs come with a login of their own."""

import hashlib
import json
from typing import Any

from ..wire import Response
from .call import Call, Refusal, Route, Site
from .git_http import READ, WRITE, authorise
from .repo import Repo

LFS = "/{owner}/{repo}/info/lfs"


def _reply(document: Any, status: int = 200) -> Response:
    return Response(status, json.dumps(document).encode(), {"Content-Type": "application/vnd.git-lfs+json"})


def _login(repo: Repo, oid: str) -> str:
    return f"RemoteAuth dummy-{repo.id}-{oid}"


def batch(call: Call) -> Response:
    # As Go's decoder reads it: keys ignore case, and the last counts.
    request = {key.lower(): value for key, value in json.loads(b"".join(call.stream)).items()}
    operation = request["operation"]
    repo, _ = authorise(call, WRITE if operation == "upload" else READ)

    def offer(oid: str, size: int) -> dict[str, Any]:
        action = {"href": f"https://{call.state.host}/storage/lfs/{repo.id}/objects/{oid}",
                  "header": {"Authorization": _login(repo, oid)}}
        return {"oid": oid, "size": size, "authenticated": True, "actions": {operation: action}}

    return _reply({"objects": [offer(each["oid"], each["size"]) for each in request["objects"]]})


def _stored(call: Call) -> tuple[Repo, str]:
    for repo in call.state.repos:
        if call.headers.get("Authorization") == _login(repo, call.params["oid"]):
            return repo, call.params["oid"]
    raise Refusal(403, "That is not this object's login.")


def upload(call: Call) -> Response:
    repo, oid = _stored(call)
    content = b"".join(call.stream)
    if hashlib.sha256(content).hexdigest() != oid:
        raise Refusal(422, "The content has another id.")
    repo.lfs_objects[oid] = content
    return Response(200)


def download(call: Call) -> Response:
    repo, oid = _stored(call)
    return Response(200, repo.lfs_objects[oid])


def verify_locks(call: Call) -> Response:
    authorise(call, WRITE)
    return _reply({"ours": [], "theirs": []})


def lock(call: Call) -> Response:
    authorise(call, WRITE)[0].deeds.append("lock")
    return _reply({"lock": {"id": "1", "path": json.loads(b"".join(call.stream))["path"]}}, 201)


ROUTES = [
    Route("lfs-batch", Site.WEB, "POST", LFS + "/objects/batch", batch),
    Route("lfs-verify", Site.WEB, "POST", LFS + "/locks/verify", verify_locks),
    Route("lfs-lock", Site.WEB, "POST", LFS + "/locks", lock),
    Route("lfs-upload", Site.WEB, "PUT", "/storage/lfs/{id}/objects/{oid}", upload),
    Route("lfs-download", Site.WEB, "GET", "/storage/lfs/{id}/objects/{oid}", download),
]
