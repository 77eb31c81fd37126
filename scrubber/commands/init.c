/* `stint init`: chooses among its forms. */
#include "common/text.h"
#include "scrubber/commands/commands.h"
#include "scrubber/setup/setup.h"

static const struct {
    const char *name;
    int (*run)(char **argv);
} forms[] = {{"github", init_github}, {"shell", init_shell}, {"git", init_git}};

int command_init(char **argv)
{
    for (size_t i = 0; i < ARRAY_SIZE(forms); i++)
        if (text_equal(forms[i].name, argv[1]))
            return forms[i].run(argv + 1);
    return init_policy(argv);
}
