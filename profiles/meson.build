# stint finds these beside its private programs, in the build folder as well.
foreach name : ['aider', 'cargo', 'claude', 'codex', 'gemini', 'go', 'npm', 'pypi']
  configure_file(input: name + '.yaml', output: name + '.yaml', copy: true, install_dir: private_dir / 'profiles')
endforeach
