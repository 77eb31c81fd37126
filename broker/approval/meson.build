approval_sources = files('answer.c', 'courier.c', 'memory.c', 'question.c', 'queue.c', 'ticket.c')

notify_sources = files('notify.c')
gio = dependency('gio-2.0', required: get_option('notifications'), include_type: 'system')
