"""Everything that the forge serves. Each group of routes is a module with its own ROUTES."""

from . import app_api, git_http

ROUTES = [
    *app_api.ROUTES,
    *git_http.ROUTES,
]
