project(
  'stint',
  'c',
  version: '0.1.0',
  license: 'ISC',
  meson_version: '>= 0.61',
  default_options: ['c_std=c11', 'warning_level=3', 'buildtype=debugoptimized', 'b_pie=true'],
)

cc = meson.get_compiler('c')
sanitized = get_option('b_sanitize') != 'none'
private_dir = get_option('libexecdir') / 'stint'

add_project_arguments(
  '-D_GNU_SOURCE',
  '-D_FILE_OFFSET_BITS=64',
  '-DSTINT_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wconversion',
    '-Wformat=2',
    '-Wimplicit-fallthrough',
    '-Wmissing-prototypes',
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wundef',
    '-Wvla',
    '-Wwrite-strings',
    '-fcf-protection=full',
    '-fno-delete-null-pointer-checks',
    '-fstack-clash-protection',
    '-fstack-protector-strong',
    '-ffunction-sections',
    '-ftree-vectorize',
  ),
  language: 'c',
)
if sanitized
  add_project_arguments('-fno-sanitize-recover=all', language: 'c')
elif get_option('optimization') != '0'
  add_project_arguments('-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=2', language: 'c')
endif
add_project_link_arguments(
  cc.get_supported_link_arguments('-Wl,-z,relro', '-Wl,-z,now', '-Wl,-z,noexecstack', '-Wl,--gc-sections'),
  language: 'c',
)

top = include_directories('.')
jansson = dependency('jansson', version: '>= 2.13')
openssl = dependency('openssl', version: '>= 3.0')
libevent = dependency('libevent_core', version: '>= 2.1')
seccomp = dependency('libseccomp', version: '>= 2.5')
yaml = dependency('yaml-0.1')

subdir('common')
subdir('providers')
subdir('broker')
subdir('broker/forge')
subdir('broker/gateway')
subdir('broker/service')
subdir('helper')
subdir('scrubber')
subdir('profiles')

# The programs find each other beside themselves, so they are all built in this folder.
stint = executable('stint', 'scrubber/main.c', dependencies: scrubber, install: true)
executable('stint-gateway', gateway_sources, dependencies: gateway_deps, install: true, install_dir: private_dir)
broker = executable(
  'stint-broker',
  broker_sources + service_sources,
  dependencies: broker_deps + service_deps,
  install: true,
  install_dir: private_dir,
)
if gio.found()
  executable('stint-notify', notify_sources, dependencies: [common, gio], install: true, install_dir: private_dir)
endif
foreach helper : [
  ['git-credential-stint', git_credential_sources, get_option('bindir')],
  ['stint-credential', credential_sources, private_dir],
  ['stint-init', init_sources, private_dir],
  ['stint-inside', inside_sources, private_dir],
  ['stint-sign', sign_sources, private_dir],
]
  executable(
    helper[0],
    helper[1],
    dependencies: base,
    link_args: helper_link_args,
    pie: helper_link_args == [],
    install: true,
    install_dir: helper[2],
  )
endforeach

subdir('packaging')
summary(
  {'keyring': libsecret.found(), 'pkcs11': p11_kit.found(), 'postgresql': libpq.found(), 'notifications': gio.found(), 'man': scdoc.found()},
  section: 'Optional parts',
  bool_yn: true,
)

if get_option('tests')
  subdir('tests')
endif
