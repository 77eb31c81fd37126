custom_target(
  'policy.schema.json',
  output: 'policy.schema.json',
  command: executable('make_schema', 'make_schema.c', dependencies: policy),
  capture: true,
  install: true,
  install_dir: share / 'stint',
)
