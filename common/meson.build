# Layers, so that a program links only the libraries that it needs. The base needs libc alone.
base_lib = static_library(
  'base',
  files(
    'address.c',
    'buf.c',
    'clock.c',
    'endpoint.c',
    'error.c',
    'io.c',
    'listen.c',
    'path.c',
    'pem.c',
    'process.c',
    'remove.c',
    'repo.c',
    'request.c',
    'secret_shape.c',
    'text.c',
    'util.c',
    'wire.c',
  ),
  include_directories: top,
)
base = declare_dependency(link_with: base_lib, include_directories: top)

common_lib = static_library(
  'common',
  files(
    'allowed.c',
    'audit.c',
    'authority.c',
    'digest.c',
    'host_network.c',
    'json.c',
    'log_chain.c',
    'log_files.c',
    'log_reader.c',
    'network.c',
    'options.c',
    'outstanding.c',
    'secret_ref.c',
    'source_ref.c',
  ),
  dependencies: [base, jansson, openssl.partial_dependency(compile_args: true, includes: true)],
)
common = declare_dependency(link_with: common_lib, dependencies: [base, jansson])

policy_lib = static_library(
  'policy',
  files(
    'policy/audit_section.c',
    'policy/aws_kind.c',
    'policy/azure_kind.c',
    'policy/caller_loans.c',
    'policy/ceiling.c',
    'policy/claim_repo.c',
    'policy/cloud_kind.c',
    'policy/document.c',
    'policy/gcp_kind.c',
    'policy/github_app_kind.c',
    'policy/gitlab_kind.c',
    'policy/kind.c',
    'policy/lending.c',
    'policy/loans.c',
    'policy/oidc_kind.c',
    'policy/policy.c',
    'policy/scalars.c',
    'policy/schema.c',
    'policy/sections.c',
    'policy/service.c',
    'policy/static_kind.c',
    'policy/store_keys.c',
    'policy/template.c',
    'policy/who.c',
  ),
  dependencies: [common, yaml],
)
policy = declare_dependency(link_with: policy_lib, dependencies: [common, yaml])
