broker_sources = files(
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
  'operations.c',
  'run.c',
  'worker.c',
)
broker_deps = [providers, libevent]
