"""As much of GitHub's GraphQL API as the real gh uses, and some of what it must not be used for."""

from typing import Any

from ..wire import Response, json_response
from . import auth
from .call import Call, Refusal, Route, Site
from .documents import TIMES
from .graphql_run import Run
from .repo import Repo, Topic
from .repo_api import open_pull, require
from .state import State, Token

Node = dict[str, Any]

FEATURES = ["isInMergeQueue", "stateReason", "visibility", "autoMergeAllowed", "pullRequestTemplates",
            "event",
            "checkRunCount", "projectItems"]


def connection(nodes: list[Node]) -> Node:
    return {"nodes": nodes, "totalCount": len(nodes), "pageInfo": {"hasNextPage": False}}


class Api:
    def __init__(self, state: State, token: Token) -> None:
        self.state = state
        self.token = token

    def _find(self, node_id: str, needs: str, level: str) -> tuple[Repo, Any]:
        """An id is KIND_REPOSITORY, and then _NUMBER or _NAME for something within that."""
        _, repo_id, within = (node_id.split("_", 2) + [""])[:3]
        repo = next((each for each in self.state.repos if str(each.id) == repo_id), None)
        repo = require(self.token, repo, needs, level)
        return repo, repo.topics[int(within) - 1] if within.isdecimal() else within

    def _owner(self, login: str) -> Node:
        def repositories(**_: Any) -> Node:
            return connection([self._repository(each) for each in self.state.repos
                               if self.token.covers(each)])

        return {"id": f"U_{login}", "login": login, "repositories": repositories}

    def _topic(self, repo: Repo, topic: Topic) -> Node:
        check = {"__typename": "CheckRun", "name": "unit-tests", "status": "COMPLETED",
                 "conclusion": "SUCCESS"}
        commit = {"oid": repo.ref(topic.head or "main"),
                  "tarballUrl": f"https://{repo.host}/tree?dummy-signed",
                  "statusCheckRollup": {"contexts": connection([check])}}
        section = "pull" if topic.head else "issues"
        return {
            "__typename": "PullRequest" if topic.head else "Issue",
            "id": f"T_{repo.id}_{topic.number}",
            "url": f"https://{repo.host}/{repo.full_name}/{section}/{topic.number}",
            "number": topic.number, "title": topic.title, "body": topic.body, "state": "OPEN",
            "headRefName": topic.head, "baseRefName": repo.default_branch,
            "isCrossRepository": topic.fork is not None,
            "createdAt": TIMES["created_at"], "author": self._owner("octo"),
            "headRepositoryOwner": self._owner((topic.fork or repo).owner),
            "commits": connection([{"commit": commit}]),
            "comments": connection([{"body": text} for text in topic.comments]),
        }

    def _repository(self, repo: Repo) -> Node:
        def numbered(number: int) -> Node:
            return self._topic(repo, repo.topics[number - 1])

        def pulls(headRefName: str | None = None, **_: Any) -> Node:
            found = [each for each in repo.topics if each.head and headRefName in (None, each.head)]
            return connection([self._topic(repo, each) for each in found])

        return {
            "id": f"R_{repo.id}", "name": repo.name, "nameWithOwner": repo.full_name,
            "owner": self._owner(repo.owner), "viewerPermission": "WRITE", "hasIssuesEnabled": True,
            "defaultBranchRef": {"name": repo.default_branch}, "tempCloneToken": "dummy-clone-token",
            "pullRequest": numbered, "issue": numbered, "issueOrPullRequest": numbered, "pullRequests": pulls,
        }

    def queries(self) -> Node:
        def repository(owner: str, name: str) -> Node:
            return self._repository(require(self.token, self.state.find_repo(f"{owner}/{name}"), "metadata",
                                            "read"))

        return {
            "repository": repository,
            "node": lambda id: self._topic(*self._find(id, "issues pull_requests", "read")),
            "viewer": self._owner("octo"),
            "__type": lambda name: {"fields": [{"name": each} for each in FEATURES]},
        }

    def mutations(self) -> Node:
        def create_pull(input: Node) -> Node:
            repo, _ = self._find(input["repositoryId"], "pull_requests", "write")
            topic = open_pull(self.state, self.token, repo, input["title"], input["headRefName"])
            if topic.fork and input.get("maintainerCanModify", True) and not self.token.covers(topic.fork):
                repo.topics.remove(topic)
                raise Refusal(422, "Fork collab can't be granted by someone without permission")
            return {"pullRequest": self._topic(repo, topic)}

        def add_comment(input: Node) -> Node:
            repo, topic = self._find(input["subjectId"], "issues pull_requests", "write")
            topic.comments.append(input["body"])
            return {"commentEdge": {"node": {"url": self._topic(repo, topic)["url"] + "#issuecomment-1"}}}

        def merge(input: Node) -> Node:
            self._find(input["pullRequestId"], "contents", "write")[0].deeds.append("merge")
            return {}

        def delete_ref(input: Node) -> Node:
            repo, branch = self._find(input["refId"], "contents", "write")
            repo.git("update-ref", "-d", f"refs/heads/{branch}")
            return {}

        return {"createPullRequest": create_pull, "addComment": add_comment, "mergePullRequest": merge,
                "deleteRef": delete_ref}


def serve(call: Call) -> Response:
    token = auth.optional_token(call)
    if token is None:
        raise Refusal(401, "This endpoint requires you to be authenticated.")
    run, api = Run(call.json_object()), Api(call.state, token)
    try:
        root = api.mutations() if run.operation.operation == "mutation" else api.queries()
        return json_response(200, {"data": run.select(run.operation, root)})
    except Refusal as refusal:
        return json_response(200, {"data": None, "errors": [{"message": refusal.message}]})


ROUTES = [Route("graphql", Site.GRAPHQL, "POST", "/graphql", serve, abridged=True)]
