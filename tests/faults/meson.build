# Neither is installed. The library is loaded before a sanitizer's runtime, so it cannot use one.
shared_module(
  'inject',
  files('calls.c', 'page.c'),
  include_directories: top,
  dependencies: cc.find_library('dl', required: false),
  c_args: '-fno-sanitize=all',
  link_args: '-fno-sanitize=all',
)
# The real one is static, and so loads no library.
executable('dynamic-helper', git_credential_sources, dependencies: base)
