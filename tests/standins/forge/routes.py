"""Everything that the forge serves. Each group of routes is a module with its own ROUTES."""

from . import actions_api, app_api, git_http, graphql_api, lfs, manifests, people_api, repo_api

ROUTES = [
    *actions_api.ROUTES,
    *app_api.ROUTES,
    *git_http.ROUTES,
    *graphql_api.ROUTES,
    *lfs.ROUTES,
    *manifests.ROUTES,
    *people_api.ROUTES,
    *repo_api.ROUTES,
]
