# Three layers, so that a program links only the libraries that it needs.
base_lib = static_library(
  'base',
  files('address.c', 'buf.c', 'clock.c', 'endpoint.c', 'error.c', 'io.c', 'text.c', 'util.c'),
  include_directories: top,
)
base = declare_dependency(link_with: base_lib, include_directories: top)

common_lib = static_library('common', files('json.c', 'network.c'), dependencies: [base, jansson])
common = declare_dependency(link_with: common_lib, dependencies: [base, jansson])
