# The style sheet, as a C string.
page_style = import('fs').read('page.css').replace('"', '\\"').replace('\n', '\\n')
configure_file(output: 'page_style.h', configuration: {'PAGE_STYLE': '"' + page_style + '"'})

report_sources = files(
  'command.c',
  'figure_commands.c',
  'figure_diffs.c',
  'figure_time.c',
  'gather.c',
  'hints.c',
  'markup.c',
  'outline.c',
  'page.c',
  'phrase.c',
  'screen.c',
  'shelf.c',
  'story.c',
)
