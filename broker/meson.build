broker_sources = files(
  'cloud_credential.c',
  'desk.c',
  'gateway_host.c',
  'gateway_ops.c',
  'git_credential.c',
  'key.c',
  'lease.c',
  'ledger.c',
  'lender.c',
  'link.c',
  'main.c',
  'oidc_publish.c',
  'operations.c',
  'run.c',
  'worker.c',
)
broker_deps = [providers, libevent]
