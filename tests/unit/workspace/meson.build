foreach name : ['config_merge', 'index']
  test('workspace/' + name, executable('test_' + name, 'test_' + name + '.c', dependencies: [unit, scrubber]))
endforeach
