"""One finished workflow run. Its logs and artifact are redirects to signed URLs on a storage host."""

import io
import zipfile

from ..wire import Response, json_response
from . import documents
from .call import Call, Refusal, Route, Site
from .repo_api import REPO, Handler, deed, find_repo

WORKFLOW = {"id": 3, "name": "CI", "state": "active"}
ENDED = {"status": "completed", "conclusion": "success"}
JOB = {"id": 9, "run_id": 7, "name": "build", "steps": [{"name": "Test", "number": 1, **ENDED}], **ENDED}
ARTIFACT = {"id": 5, "name": "report", "expired": False}
LOG = "all 12 tests pass\n"
SIGNATURE = "dummy+signature="


def _url(call: Call) -> str:
    return f"{call.state.api_url}/repos/{find_repo(call, 'actions', 'read').full_name}/actions"


def _run(call: Call) -> documents.Document:
    return {
        "id": 7,
        "workflow_id": 3,
        "name": "CI",
        "display_title": "First commit",
        "event": "push",
        "head_branch": "main",
        "jobs_url": f"{_url(call)}/runs/7/jobs",
        **ENDED,
        **documents.TIMES,
    }


def get_run(call: Call) -> Response:
    return json_response(200, _run(call))


def list_runs(call: Call) -> Response:
    return json_response(200, {"total_count": 1, "workflow_runs": [_run(call)]})


def list_artifacts(call: Call) -> Response:
    artifact = ARTIFACT | {"archive_download_url": f"{_url(call)}/artifacts/5/zip"}
    return json_response(200, {"total_count": 1, "artifacts": [artifact]})


def fixed(document: documents.Document) -> Handler:
    def handler(call: Call) -> Response:
        find_repo(call, "actions", "read")
        return json_response(200, document)

    return handler


def redirect(store: int, name: str) -> Handler:
    def handler(call: Call) -> Response:
        find_repo(call, "actions", "read")
        host, base = call.state.stores[store]
        return Response(302, b"", {"Location": f"https://{host}{base}/{name}?sig=dummy%2Bsignature%3D"})

    return handler


def download(call: Call) -> Response:
    if call.query.get("sig") != SIGNATURE:
        raise Refusal(403, "The signature does not match")
    if not call.params["name"].endswith(".zip"):
        return Response(200, LOG.encode())
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("build/1_Test.txt", LOG)
    return Response(200, content.getvalue())


ROUTES = [Route("download", Site.STORAGE, "GET", "/{name}", download, abridged=True)] + [
    Route(name, Site.REST, method, f"{REPO}/actions{path}", handler, abridged=True)
    for name, method, path, handler in [
        ("runs", "GET", "/runs", list_runs),
        ("run", "GET", "/runs/{id}", get_run),
        ("jobs", "GET", "/runs/{id}/jobs", fixed({"total_count": 1, "jobs": [JOB]})),
        ("artifacts", "GET", "/runs/{id}/artifacts", list_artifacts),
        ("workflows", "GET", "/workflows", fixed({"total_count": 1, "workflows": [WORKFLOW]})),
        ("workflow", "GET", "/workflows/{id}", fixed(WORKFLOW)),
        ("run-logs", "GET", "/runs/{id}/logs", redirect(0, "logs.zip")),
        ("job-logs", "GET", "/jobs/{id}/logs", redirect(-1, "job-logs.txt")),
        ("artifact", "GET", "/artifacts/{id}/zip", redirect(-1, "artifact.zip")),
        ("deploy", "POST", "/runs/{id}/pending_deployments", deed("deploy", "actions")),
    ]
]
