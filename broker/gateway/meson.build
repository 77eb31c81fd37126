# http-parser has no pkg-config file on Debian.
http_parser = cc.find_library('http_parser', has_headers: ['http_parser.h'])
gateway_libraries = [common, libevent, seccomp, http_parser]

gateway_lib = static_library(
  'gateway',
  files(
    'allow.c',
    'bridge.c',
    'channel.c',
    'client.c',
    'confine.c',
    'conn.c',
    'decide.c',
    'dial.c',
    'dns.c',
    'http_head.c',
    'http_read.c',
    'http_write.c',
    'listener.c',
    'lookup.c',
    'names.c',
    'opener.c',
    'proxy.c',
    'publish.c',
    'race.c',
    'record.c',
    'refusal.c',
    'relay.c',
    'resolver.c',
    'route.c',
    'stream.c',
    'target.c',
    'tunnel.c',
    'upstream.c',
  ),
  dependencies: gateway_libraries,
)

gateway_sources = files('main.c')
gateway_deps = [declare_dependency(link_with: gateway_lib, dependencies: gateway_libraries)]
