filter_program = custom_target(
  'filter_program.h',
  output: 'filter_program.h',
  command: executable('filter_source', 'sandbox/filter_source.c', dependencies: seccomp, include_directories: top),
  capture: true,
)

# Only SHA-256 is needed, and loading the whole shared library would add to every launch.
digest = cc.find_library('crypto', static: true, required: false)
if not digest.found()
  digest = dependency('libcrypto')
endif

scrubber_lib = static_library(
  'scrubber',
  filter_program,
  files(
    'announce.c',
    'broker_client.c',
    'commands/log.c',
    'commands/log_reader.c',
    'commands/log_verify.c',
    'commands/oidc.c',
    'commands/pin.c',
    'commands/run.c',
    'git/config.c',
    'git/harmless.c',
    'git/layout.c',
    'git/remote.c',
    'plan/authority.c',
    'plan/cloud.c',
    'plan/delivery.c',
    'plan/environment.c',
    'plan/flags.c',
    'plan/git.c',
    'plan/guard.c',
    'plan/harmless.c',
    'plan/listeners.c',
    'plan/mounts.c',
    'plan/network.c',
    'plan/paths.c',
    'plan/plan.c',
    'plan/scope.c',
    'plan/secrets.c',
    'plan/system.c',
    'plan/trust.c',
    'plan/user.c',
    'plan/workspace.c',
    'plan/written.c',
    'sandbox/build.c',
    'sandbox/diagnose.c',
    'sandbox/identity.c',
    'sandbox/launch.c',
    'sandbox/terminal.c',
    'sandbox/tree.c',
    'settings/clean.c',
    'supervise.c',
  ),
  dependencies: policy,
)
scrubber = declare_dependency(link_with: scrubber_lib, dependencies: [policy, digest])
