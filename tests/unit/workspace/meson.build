foreach name : ['config_merge', 'index', 'screen_text']
  test('workspace/' + name, executable('test_' + name, 'test_' + name + '.c', dependencies: [unit, scrubber]))
endforeach
