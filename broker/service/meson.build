subdir('store')

service_sources = store_sources + files(
  'caller.c',
  'certificate.c',
  'connection.c',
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
  'tls_server.c',
  'token_routes.c',
  'transport.c',
  'wish.c',
)
# Of the gateway, only its reader of HTTP is used.
service_deps = store_deps + gateway_deps

configure_file(
  input: meson.project_source_root() / 'packaging/systemd/stint.service.in',
  output: 'stint.service',
  configuration: {'BINDIR': get_option('prefix') / get_option('bindir')},
  install_dir: 'lib/systemd/system',
)
install_data(
  meson.project_source_root() / 'packaging/systemd/stint.sysusers',
  rename: 'stint.conf',
  install_dir: 'lib/sysusers.d',
)
