octo_deps = [dependency('libpcre2-8', version: '>= 10.34')]
octo_pattern_sources = files('pattern.c')
octo_sources = octo_pattern_sources + files('cap.c', 'exchange.c', 'files.c', 'trust.c')
