fuzz_deps = [providers, gateway_deps, octo_deps]
fuzz_lib = static_library(
  'fuzz',
  'forge.c',
  'git.c',
  'http.c',
  'identity.c',
  'judges.c',
  'messages.c',
  'mutate.c',
  'names.c',
  'policy.c',
  'providers.c',
  'records.c',
  'references.c',
  'remotes.c',
  'sandbox_requests.c',
  'settings.c',
  'stage.c',
  'support.c',
  'targets.c',
  '../../broker/agent_word.c',
  '../../broker/approval/question.c',
  '../../broker/git_sign.c',
  '../../broker/ledger.c',
  '../../broker/link.c',
  '../../broker/service/oidc/jwk.c',
  '../../broker/service/oidc/token.c',
  '../../broker/service/octo/trust.c',
  '../../broker/service/parameters.c',
  '../../broker/service/wish.c',
  octo_pattern_sources,
  dependencies: fuzz_deps,
)
fuzz = declare_dependency(
  link_with: [fuzz_lib, scrubber_lib],
  link_args: '-Wl,--wrap=http_send,--wrap=pause_unless_stopped,--wrap=nanosleep',
  dependencies: fuzz_deps,
)

corpus = '-DCORPUS_FOLDER="@0@"'.format(meson.current_source_dir() / 'corpus')
test('fuzz', executable('test_fuzz', 'test_fuzz.c', c_args: corpus, dependencies: [unit, fuzz]), timeout: 600)

# Only clang can link it. `./dev fuzz` asks for it by name.
executable('fuzzer', 'libfuzzer.c', link_args: '-fsanitize=fuzzer', dependencies: fuzz, build_by_default: false)
