providers_deps = [
  policy,
  openssl,
  dependency('libcurl', version: '>= 7.81'),
  dependency('threads'),
  dependency('libsecret-1', version: '>= 0.19', include_type: 'system').partial_dependency(compile_args: true),
]
providers_lib = static_library(
  'providers',
  files('github_api.c', 'github_app.c', 'http.c', 'jwt.c', 'keyring.c', 'provider.c', 'secret.c', 'stop.c'),
  dependencies: providers_deps,
)
providers = declare_dependency(link_with: providers_lib, dependencies: providers_deps)
