foreach name : ['references', 'roots', 'sigv4', 'template', 'xml']
  program = executable('test_' + name, 'test_' + name + '.c', dependencies: [unit, providers])
  test('providers/' + name, program)
endforeach
