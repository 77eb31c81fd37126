scdoc = find_program('scdoc', required: get_option('man'))
if scdoc.found()
  pages = ['stint.1', 'git-credential-stint.1']
  foreach name : '''admin allow approve broker doctor explain init init-git init-github init-shell key log log-checkpoint
      log-forward log-key log-policy log-verify login logout oidc pin ps report revoke run scan serve trust'''.split()
    pages += 'stint-' + name + '.1'
  endforeach
  custom_target(
    'man pages',
    output: pages,
    command: [find_program('make_pages.sh'), scdoc, stint, get_option('prefix') / share, '@OUTPUT@'],
    depends: broker,
    depend_files: ['help_to_scdoc.awk', 'stint.scd', 'git-credential-stint.scd'],
    install: true,
    install_dir: get_option('mandir') / 'man1',
  )
endif
