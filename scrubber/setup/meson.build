setup_sources = files(
  'edit.c',
  'first_policy.c',
  'git.c',
  'github.c',
  'grant_text.c',
  'machine.c',
  'managed.c',
  'manifest.c',
  'question.c',
  'shell.c',
  'shims.c',
)
