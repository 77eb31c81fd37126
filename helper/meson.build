git_credential_sources = files('client.c', 'git_credential.c')
credential_sources = files('client.c', 'credential.c', 'endpoints.c', 'token_files.c')
init_sources = files('init.c', 'init_cloud.c')
inside_sources = files('client.c', 'inside.c')
sign_sources = files('client.c', 'sign.c')

# Linked statically, these start in a fraction of the time and run in any image.
helper_link_args = []
if not sanitized and cc.links('int main(void) { return 0; }', args: '-static-pie', name: 'static-pie')
  helper_link_args = ['-static-pie']
endif
