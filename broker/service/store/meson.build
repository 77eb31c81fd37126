libpq = dependency('libpq', required: get_option('postgresql'), include_type: 'system')

store_sources = files(
  'approvals.c',
  'attendant.c',
  'bars.c',
  'begun.c',
  'database.c',
  'database_upkeep.c',
  'figures.c',
  'files.c',
  'held.c',
  'history.c',
  'issue.c',
  'lend.c',
  'operators.c',
  'postgres.c',
  'pq_values.c',
  'quota.c',
  'reaper.c',
  'seal.c',
  'selector.c',
  'setup.c',
  'shared.c',
  'store.c',
)
# libpq is loaded when a policy names a database, so only its header is needed here.
pq_lib = static_library(
  'pq',
  libpq.found() ? 'pq.c' : 'pq_missing.c',
  dependencies: [providers, libpq.partial_dependency(compile_args: true, includes: true)],
)
store_deps = [declare_dependency(link_with: pq_lib)]
