# What the gateway knows of git's protocol and of forges' APIs. Nothing here does I/O.
forge_sources = files(
  'advert.c',
  'gitlab_rules.c',
  'graphql_fields.c',
  'graphql_lex.c',
  'graphql_nodes.c',
  'graphql_parse.c',
  'graphql_rules.c',
  'graphql_select.c',
  'pack.c',
  'packet.c',
  'push.c',
  'push_rules.c',
  'rest_rules.c',
  'terms.c',
  'url.c',
)
