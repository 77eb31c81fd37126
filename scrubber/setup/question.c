#include "scrubber/setup/question.h"

#include "common/error.h"
#include "common/io.h"
#include "common/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BLANKS " \t\r"

static const char *const yes[] = {"yes", "y", "Yes", "Y", NULL};
static const char *const no[] = {"no", "n", "No", "N", NULL};

char *question_take_line(struct buf *input)
{
    const char *end = memchr(buf_text(input), '\n', input->len);
    if (!end)
        return NULL;
    const char *start = input->data + strspn(input->data, BLANKS);
    size_t len = (size_t)(end - start);
    while (len > 0 && strchr(BLANKS, start[len - 1]))
        len--;
    char *line = xstrndup(start, len);
    buf_consume(input, (size_t)(end - input->data) + 1);
    return line;
}

/* A terminal gives one line to each read, so nothing is taken that belongs to the next question. */
static char *typed_line(void)
{
    AUTO_BUF struct buf input = BUF(8 * KIB);
    char *line = NULL;
    while (!(line = question_take_line(&input))) {
        if (read_some(STDIN_FILENO, &input) <= 0) {
            say("no answer came; the policy is as it was");
            _exit(EXIT_FAILURE);
        }
    }
    return line;
}

static char *typed_answer(const struct question *question, const char *usual)
{
    for (;;) {
        (void)fprintf(stderr, "%s [%s] ", question->prompt, usual);
        AUTO_FREE char *line = typed_line();
        if (!line[0] || question->accepts(line))
            return xstrdup(line[0] ? line : usual);
        say("write %s", question->expected);
    }
}

const char *question_ask(const struct interview *interview, const struct question *question,
                         const char *usual)
{
    const char *given = option_value(interview->options, question->flag);
    if (given && !question->accepts(given))
        options_misuse(interview->help, "after --%s, write %s", question->flag, question->expected);
    if (given)
        return given;

    bool asks = isatty(STDIN_FILENO) && !json_flag_at(interview->options, "yes");
    AUTO_FREE char *answer = asks ? typed_answer(question, usual) : xstrdup(usual);
    if (!asks)
        say("taking --%s %s", question->flag, answer);
    json_list_add(json_list_made(interview->options, question->flag), answer);
    return option_value(interview->options, question->flag);
}

static bool is_yes_or_no(const char *answer)
{
    return text_in(answer, yes) || text_in(answer, no);
}

bool question_confirm(const struct interview *interview, const char *flag, const char *prompt, bool usual)
{
    const struct question question = {flag, prompt, "yes or no", is_yes_or_no};
    return text_in(question_ask(interview, &question, usual ? "yes" : "no"), yes);
}
