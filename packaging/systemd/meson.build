# Below a prefix such as ~/.local, systemd looks in share/ and not in lib/.
unit_dir = (get_option('prefix') in ['/usr', '/usr/local'] ? 'lib' : get_option('datadir')) / 'systemd/user'

install_data('stint-broker.socket', install_dir: unit_dir)
configure_file(
  input: 'stint-broker.service.in',
  output: 'stint-broker.service',
  configuration: {'bindir': get_option('prefix') / get_option('bindir')},
  install_dir: unit_dir,
)

configure_file(
  input: 'stint.service.in',
  output: 'stint.service',
  configuration: {'bindir': get_option('prefix') / get_option('bindir')},
  install_dir: 'lib/systemd/system',
)
install_data('stint.sysusers', rename: 'stint.conf', install_dir: 'lib/sysusers.d')
