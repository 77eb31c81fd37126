approval_sources = files('answer.c', 'courier.c', 'memory.c', 'question.c', 'queue.c', 'ticket.c')

notify_sources = files('notify.c')
notify_deps = [common, dependency('gio-2.0', include_type: 'system')]
