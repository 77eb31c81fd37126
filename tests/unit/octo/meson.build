program = executable('test_pattern', 'test_pattern.c', octo_pattern_sources, dependencies: [unit, octo_deps])
test('octo/pattern', program)
