foreach name : ['address', 'allow', 'confine', 'dns', 'endpoint', 'http', 'metadata', 'network', 'relay', 'mask', 'pack', 'graphql', 'rest', 'url']
  program = executable('test_' + name, 'test_' + name + '.c', dependencies: [unit, gateway_deps])
  test('gateway/' + name, program, timeout: 120)
endforeach
