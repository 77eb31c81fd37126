subdir('octo')
subdir('store')

service_sources = octo_sources + store_sources + files(
  'admin_routes.c',
  'caller.c',
  'certificate.c',
  'connection.c',
  'counts.c',
  'decide.c',
  'explain.c',
  'identify.c',
  'metrics.c',
  'notify.c',
  'oidc/issuer_keys.c',
  'oidc/jwk.c',
  'oidc/token.c',
  'oidc/token_cache.c',
  'oidc/verifier.c',
  'parameters.c',
  'rebuff.c',
  'request.c',
  'routes.c',
  'serve.c',
  'server.c',
  'setup.c',
  'status_routes.c',
  'tally.c',
  'tls_server.c',
  'token_reply.c',
  'token_routes.c',
  'transport.c',
  'wish.c',
)
# Of the gateway, only its reader of HTTP is used.
service_deps = octo_deps + store_deps + gateway_deps
