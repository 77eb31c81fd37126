# The table of providers. Each row is a file in this folder.
provider_types = [
  'aws',
  'azure',
  'gcp',
  'github_app',
  'gitlab',
  'oidc',
  'remote',
  'static',
]

type_sources = files('../table.c')
type_rows = '-DPROVIDER_TYPES='
foreach name : provider_types
  type_sources += files(name + '.c')
  type_rows += 'ROW(@0@)'.format(name)
endforeach

# These files are compiled twice: here for their keys, which need none of the libraries that their calls do.
keys_lib = static_library(
  'provider_keys',
  type_sources,
  c_args: ['-DPROVIDER_KEYS', type_rows],
  dependencies: [common, openssl.partial_dependency(compile_args: true, includes: true)],
)
policy = declare_dependency(link_with: [policy_lib, keys_lib], dependencies: [common, yaml])
