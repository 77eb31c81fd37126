"""What a person may do in a repository."""

from ..wire import Response, json_response
from . import auth, documents
from .call import Call, Refusal, Route, Site
from .repo_api import require

# `permission` keeps to the roles that GitHub had first.
BASE_ROLES = {"triage": "read", "maintain": "write"}


def get_permission(call: Call) -> Response:
    token = auth.require_installation_token(call)
    found = call.state.find_repo(f"{call.params['owner']}/{call.params['repo']}")
    repo = require(token, found, "metadata", "read")
    login = call.params["username"]
    if login not in repo.roles:
        raise Refusal(404, f"{login} is not a user")
    role = repo.roles[login]
    user = documents.account(call.state, login) | {"type": "User", "role_name": role}
    return json_response(200, {"permission": BASE_ROLES.get(role, role), "role_name": role, "user": user})


PATH = "/repos/{owner}/{repo}/collaborators/{username}/permission"
ROUTES = [Route("permission", Site.REST, "GET", PATH, get_permission)]
