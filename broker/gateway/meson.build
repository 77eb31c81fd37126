# http-parser has no pkg-config file on Debian.
http_parser = cc.find_library('http_parser', has_headers: ['http_parser.h'])
gateway_libraries = [policy, libevent, dependency('libevent_openssl'), openssl, dependency('zlib'), http_parser]

confine_program = custom_target(
  'confine_program.h',
  output: 'confine_program.h',
  command: executable('confine_source', 'confine_source.c', dependencies: seccomp, include_directories: top),
  capture: true,
)

gateway_lib = static_library(
  'gateway',
  confine_program,
  forge_sources,
  files('../../providers/allocators.c', '../../providers/roots.c'),
  files(
    'allow.c',
    'ask_call.c',
    'ask_push.c',
    'bridge.c',
    'channel.c',
    'client.c',
    'confine.c',
    'conn.c',
    'decide.c',
    'dial.c',
    'dns.c',
    'errand.c',
    'exchange.c',
    'exchange_reply.c',
    'http_head.c',
    'http_read.c',
    'http_write.c',
    'intercept.c',
    'judge_api.c',
    'judge_forge.c',
    'judge_gitlab.c',
    'judge_host.c',
    'judge_lfs.c',
    'judge_push.c',
    'listener.c',
    'lookup.c',
    'mask.c',
    'meter.c',
    'names.c',
    'opener.c',
    'proxy.c',
    'publish.c',
    'race.c',
    'record.c',
    'refusal.c',
    'relay.c',
    'remote_rules.c',
    'resolver.c',
    'route.c',
    'screen.c',
    'secure_dial.c',
    'stream.c',
    'target.c',
    'tls.c',
    'tunnel.c',
    'upstream.c',
  ),
  dependencies: gateway_libraries,
)

gateway_sources = files('main.c')
gateway_deps = [declare_dependency(link_with: gateway_lib, dependencies: gateway_libraries)]
