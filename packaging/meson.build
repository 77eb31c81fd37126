# What is installed besides the programs. It comes after them, since the man pages are made from their help.
share = get_option('datadir')

subdir('man')
subdir('schema')
subdir('systemd')

install_data('completions/stint.bash', rename: 'stint', install_dir: share / 'bash-completion/completions')
install_data('completions/stint.fish', install_dir: share / 'fish/vendor_completions.d')
install_data(
  'completions/stint.zsh',
  rename: '_stint',
  install_dir: share / 'zsh' / (get_option('prefix') == '/usr' ? 'vendor-completions' : 'site-functions'),
)

install_data('../README.md', '../LICENSE', install_dir: share / 'doc/stint')
install_subdir('../docs', install_dir: share / 'doc/stint')
