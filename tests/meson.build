check = dependency('check')
unit_main = static_library('unit_main', 'unit/main.c', dependencies: [common, check])
unit = declare_dependency(link_with: unit_main, dependencies: [common, check])

foreach name : ['audit', 'clean', 'git_config', 'json_line', 'repo', 'text']
  test(name, executable('test_' + name, 'unit' / 'test_' + name + '.c', dependencies: [unit, scrubber]))
endforeach
test('memory', executable('test_memory', 'unit/test_memory.c', '../broker/approval/memory.c', dependencies: unit))
subdir('unit/gateway')
subdir('unit/workspace')
subdir('unit/octo')
subdir('unit/providers')
subdir('fuzz')
subdir('faults')
