check = dependency('check')
unit_main = static_library('unit_main', 'unit/main.c', dependencies: [common, check])
unit = declare_dependency(link_with: unit_main, dependencies: [common, check])

foreach name : []
  test(name, executable('test_' + name, 'unit' / 'test_' + name + '.c', dependencies: unit))
endforeach
subdir('unit/gateway')
