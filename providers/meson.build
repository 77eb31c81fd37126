subdir('types')

# These two are loaded at their first use, so only their headers are needed here.
libsecret = dependency('libsecret-1', version: '>= 0.19', required: get_option('keyring'), include_type: 'system')
p11_kit = dependency('p11-kit-1', required: get_option('pkcs11'), include_type: 'system')
optional_parts = []
foreach part : [['keyring', libsecret], ['pkcs11', p11_kit]]
  optional_parts += static_library(
    part[0],
    part[0] + (part[1].found() ? '.c' : '_missing.c'),
    dependencies: [policy, openssl, part[1].partial_dependency(compile_args: true)],
  )
endforeach

providers_deps = [
  policy,
  openssl,
  dependency('libcurl', version: '>= 7.81'),
  dependency('threads'),
  dependency('expat'),
]
providers_lib = static_library(
  'providers',
  files(
    'allocators.c',
    'aws_api.c',
    'aws_keys.c',
    'aws_sts.c',
    'device_flow.c',
    'encode.c',
    'github_api.c',
    'github_person.c',
    'github_token.c',
    'http.c',
    'issuer.c',
    'jwt.c',
    'kms.c',
    'library.c',
    'login.c',
    'provider.c',
    'remote.c',
    'remote_identity.c',
    'roots.c',
    'secret.c',
    'signing_key.c',
    'sigv4.c',
    'stop.c',
    'xml.c',
  ),
  type_sources,
  c_args: type_rows,
  dependencies: providers_deps,
)
providers = declare_dependency(link_with: [providers_lib, optional_parts], dependencies: providers_deps)
