foreach name : ['references', 'roots', 'sigv4', 'template', 'vendor_tables', 'xml']
  program = executable('test_' + name, 'test_' + name + '.c', dependencies: [unit, providers])
  test('providers/' + name, program)
endforeach

# The recipe in docs/architecture.md: one more file and one more row.
recipe_sources = files('../../../providers/table.c', 'example.c')
recipe_rows = type_rows + 'ROW(example)'
recipe_keys = static_library('recipe_keys', recipe_sources, c_args: ['-DPROVIDER_KEYS', recipe_rows], dependencies: policy)
recipe = executable(
  'test_recipe',
  'test_recipe.c',
  recipe_sources,
  c_args: recipe_rows,
  objects: recipe_keys.extract_all_objects(recursive: false),
  link_args: '-Wl,--wrap=http_send',
  dependencies: [unit, providers],
)
test('providers/recipe', recipe)
