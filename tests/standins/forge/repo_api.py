"""The REST operations on a repository's contents and discussions, and those that make gists and repositories.

Each really acts, under GitHub's permissions. The replies are abridged to what clients read.
"""

import base64
import contextlib
import subprocess
from collections.abc import Callable

from ..wire import Response, json_response
from . import auth, documents
from .call import Call, Refusal, Route, Site
from .repo import Repo, Topic
from .state import State, Token, permits

Handler = Callable[[Call], Response]


def require(token: Token | None, repo: Repo | None, needs: str, level: str) -> Repo:
    """`needs` lists permissions, of which one is enough."""
    if repo is None or (repo.private and not (token and token.covers(repo))):
        raise Refusal(404, "Not Found")
    if level == "read" and not repo.private:
        return repo
    if token is None:
        raise Refusal(401, "Requires authentication")
    if not token.covers(repo) or not any(permits(token.permissions, name, level) for name in needs.split()):
        raise Refusal(403, "Resource not accessible by integration")
    return repo


def find_repo(call: Call, needs: str, level: str = "write") -> Repo:
    repo = call.state.find_repo(f"{call.params['owner']}/{call.params['repo']}")
    return require(auth.optional_token(call), repo, needs, level)


def _topic(call: Call, repo: Repo) -> Topic:
    for topic in repo.topics:
        if str(topic.number) == call.params["number"]:
            return topic
    raise Refusal(404, "Not Found")


def _person(call: Call) -> Token:
    token = auth.optional_token(call)
    if token is None:
        raise Refusal(401, "Requires authentication")
    if token.installation:
        raise Refusal(403, "Resource not accessible by integration")
    return token


def user(call: Call) -> Response:
    scopes = _person(call).scopes
    return json_response(200, {"login": "octo"}, {} if scopes is None else {"X-OAuth-Scopes": scopes})


def create_gist(call: Call) -> Response:
    _person(call)
    call.state.gists.append(call.json_object())
    return json_response(201, {"id": str(len(call.state.gists))})


def create_repo(call: Call) -> Response:
    _person(call)
    repo = call.state.add_repo(f"octo/{call.json_object()['name']}", private=False, installed=False)
    return json_response(201, documents.full_repository(call.state, repo))


def edit_repo(call: Call) -> Response:
    repo = find_repo(call, "administration")
    repo.private = call.json_object().get("private", repo.private)
    return json_response(200, documents.full_repository(call.state, repo))


def compare(call: Call) -> Response:
    repo = find_repo(call, "contents", "read")
    with contextlib.suppress(subprocess.CalledProcessError):
        behind, ahead = map(int, repo.git("rev-list", "--left-right", "--count", call.params["path"]).split())
        status = [["identical", "ahead"], ["behind", "diverged"]][behind > 0][ahead > 0]
        subjects = repo.git("log", "--reverse", "--format=%s", call.params["path"].replace("...", ".."))
        commits = [{"commit": {"message": subject}} for subject in subjects.splitlines()]
        counts = {"ahead_by": ahead, "behind_by": behind, "total_commits": ahead}
        return json_response(200, {"status": status, **counts, "commits": commits})
    raise Refusal(404, "Not Found")


def delete_ref(call: Call) -> Response:
    find_repo(call, "contents").git("update-ref", "-d", f"refs/{call.params['path']}")
    return Response(204)


def move_ref(call: Call) -> Response:
    find_repo(call, "contents").git("update-ref", f"refs/{call.params['path']}", call.json_object()["sha"])
    return json_response(200, {})


def get_contents(call: Call) -> Response:
    repo = find_repo(call, "contents", "read")
    with contextlib.suppress(subprocess.CalledProcessError):
        text = repo.git("show", f"HEAD:{call.params['path']}").encode()
        return json_response(200, {"encoding": "base64", "content": base64.encodebytes(text).decode()})
    raise Refusal(404, "Not Found")


def put_contents(call: Call) -> Response:
    text = base64.b64decode(call.json_object()["content"]).decode()
    return json_response(201,
                         {"commit": {"sha": find_repo(call, "contents").commit({call.params["path"]: text})}})


def open_pull(state: State, token: Token | None, base: Repo, title: str, head: str | None,
              head_repo: str | None = None) -> Topic:
    """`head` is BRANCH, or OWNER:BRANCH for that owner's fork, which the token must be able to read."""
    owner, _, branch = (head or "").rpartition(":")
    forks = [each for each in state.repos if each.parent is base]
    found = [each for each in [base, *forks] if each.owner.lower() == owner.lower().partition(":")[0]]
    source = state.find_repo(head_repo) if head_repo else next(iter(found), None) if owner else base
    if source is None or (source.private and not (token and token.covers(source))):
        raise Refusal(422, "not all refs are readable")
    topic = base.open_topic(title, head=branch)
    topic.fork = None if source is base else source
    return topic


def create_pull(call: Call) -> Response:
    request = call.json_object()
    topic = open_pull(call.state, auth.optional_token(call), find_repo(call, "pull_requests"),
                      request["title"], request.get("head"), request.get("head_repo"))
    return json_response(201, {"number": topic.number})


def create_issue(call: Call) -> Response:
    topic = find_repo(call, "issues").open_topic(call.json_object()["title"])
    return json_response(201, {"number": topic.number})


def list_issues(call: Call) -> Response:
    """One to a page, with links by the repository's number, as GitHub writes them."""
    repo, page = find_repo(call, "issues", "read"), int(call.query.get("page", "1"))
    link = f'<{call.state.api_url}/repositories/{repo.id}/issues?page={page + 1}>; rel="next"'
    found = [{"title": topic.title} for topic in repo.topics[page - 1:page]]
    return json_response(200, found, {"Link": link} if page < len(repo.topics) else {})


def edit_topic(call: Call) -> Response:
    topic = _topic(call, find_repo(call, "issues pull_requests"))
    topic.title = call.json_object()["title"]
    return json_response(200, {"number": topic.number})


def comment(call: Call) -> Response:
    _topic(call, find_repo(call, "issues pull_requests")).comments.append(call.json_object()["body"])
    return json_response(201, {})


def deed(name: str, needs: str, level: str = "write") -> Handler:
    """An operation whose only effect here is an entry in the repository's `deeds`."""

    def handler(call: Call) -> Response:
        find_repo(call, needs, level).deeds.append(name)
        return json_response(200, {})

    return handler


def meta(call: Call) -> Response:
    """An Enterprise Server is in private mode here, so that even this needs a login."""
    if call.state.api_base and not auth.optional_token(call):
        raise Refusal(401, "Must authenticate to access this API.")
    return json_response(200, {"installed_version": "3.18.0"})


REPO = "/repos/{owner}/{repo}"
ROUTES = [Route(name, Site.REST, method, path, handler, abridged=True) for name, method, path, handler in [
    ("root", "GET", "/", meta),
    ("meta", "GET", "/meta", meta),
    ("user", "GET", "/user", user),
    ("create-gist", "POST", "/gists", create_gist),
    ("create-repo", "POST", "/user/repos", create_repo),
    ("edit-repo", "PATCH", REPO, edit_repo),
    ("compare", "GET", REPO + "/compare/{path}", compare),
    ("delete-ref", "DELETE", REPO + "/git/refs/{path}", delete_ref),
    ("move-ref", "PATCH", REPO + "/git/refs/{path}", move_ref),
    ("get-contents", "GET", REPO + "/contents/{path}", get_contents),
    ("put-contents", "PUT", REPO + "/contents/{path}", put_contents),
    ("create-pull", "POST", REPO + "/pulls", create_pull),
    ("edit-pull", "PATCH", REPO + "/pulls/{number}", edit_topic),
    ("review", "POST", REPO + "/pulls/{number}/reviews", deed("review", "pull_requests")),
    ("merge", "PUT", REPO + "/pulls/{number}/merge", deed("merge", "contents")),
    ("create-issue", "POST", REPO + "/issues", create_issue),
    ("issues", "GET", REPO + "/issues", list_issues),
    ("edit-issue", "PATCH", REPO + "/issues/{number}", edit_topic),
    ("comment", "POST", REPO + "/issues/{number}/comments", comment),
    ("release", "POST", REPO + "/releases", deed("release", "contents")),
    ("dispatch", "POST", REPO + "/actions/workflows/{id}/dispatches", deed("dispatch", "actions")),
    ("status", "POST", REPO + "/statuses/{sha}", deed("status", "statuses")),
    ("protection", "GET", REPO + "/branches/{path}/protection", deed("protection", "administration", "read")),
    ("related", "GET", REPO + "/issues/{number}/relates_to", deed("related", "issues", "read")),
    ("set-labels", "PUT", REPO + "/issues/{number}/labels", deed("set-labels", "issues pull_requests")),
    ("merge-async", "PUT", REPO + "/pulls/{number}/merge-async", deed("merge-async", "contents")),
    ("react", "POST", REPO + "/issues/comments/{id}/reactions", deed("react", "issues")),
    ("unassign", "DELETE", REPO + "/issues/{number}/assignees", deed("unassign", "issues")),
    ("edit-review-comment", "PATCH", REPO + "/pulls/comments/{id}", deed("edit-remark", "pull_requests")),
    ("commit-pulls", "GET", REPO + "/commits/{sha}/pulls", deed("commit-pulls", "pull_requests", "read")),
    ("hooks", "GET", REPO + "/hooks", deed("hooks", "administration", "read")),
]]
