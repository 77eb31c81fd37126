#include "broker/forge/graphql_rules.h"

#include "broker/forge/graphql.h"
#include "broker/forge/graphql_fields.h"
#include "broker/forge/terms.h"
#include "common/text.h"

#include <string.h>
#include <strings.h>

#define NAMES_RECORDED 16
#define MUTATIONS_MAX NAMES_RECORDED /* So that the record names each. */
#define NAME_RECORDED 64

struct judge {
    json_t *loans;
    const json_t *nodes;
    struct graphql_verdict *verdict;
    bool alone; /* The document has one operation. */
};

#define refuse_by(judge, name, ...)                                                                          \
    ((judge)->verdict->rule = (name), fail(&(judge)->verdict->why, __VA_ARGS__))

static const json_t *argument(const json_t *field, const char *name)
{
    return json_object_get(json_object_get(field, "arguments"), name);
}

static const json_t *tie_of(const struct judge *judge, const json_t *id)
{
    const json_t *tie = json_is_string(id) ? json_object_get(judge->nodes, json_string_value(id)) : NULL;
    JSON_EACH (loan, judge->loans)
        if (loan == json_object_get(tie, "loan"))
            return tie;
    return NULL;
}

static json_t *loan_for_repository(const struct judge *judge, const json_t *field)
{
    const json_t *arguments = json_object_get(field, "arguments");
    AUTO_FREE char *name =
        xasprintf("%s/%s", json_text_or(arguments, "owner", ""), json_text_or(arguments, "name", ""));
    JSON_EACH (loan, judge->loans)
        if (strcasecmp(json_text_at(loan, "repo"), name) == 0)
            return loan;
    return NULL;
}

static void note_place(const struct judge *judge, json_t *field, json_t *loan, const char *place)
{
    if (!loan)
        return;
    json_object_update_new(field, json_pack("{sO ss}", "loan", loan, "place", place));
    if (!judge->verdict->loan)
        judge->verdict->loan = loan;
}

/* The id of what a mutation changes, or NULL. */
static const json_t *subject_of(const json_t *field)
{
    const char *key = graphql_mutation_named(json_text_at(field, "name"))->subject;
    return key ? json_object_get(argument(field, "input"), key) : NULL;
}

/* Notes on a top field the loan and the place that it leads to, where those are known. */
static void locate(const struct judge *judge, json_t *field, bool mutates)
{
    const char *name = json_text_at(field, "name");
    if (mutates) {
        note_place(judge, field, json_object_get(tie_of(judge, subject_of(field)), "loan"), "result");
    } else if (text_equal(name, "repository")) {
        note_place(judge, field, loan_for_repository(judge, field), "repository");
    } else if (text_equal(name, "node")) {
        const json_t *tie = tie_of(judge, argument(field, "id"));
        note_place(judge, field, json_object_get(tie, "loan"), json_text_at(tie, "place"));
    }
}

/* Where a field within `place` leads, or NULL if it is not listed. A scalar stays there. */
static const struct graphql_place *place_of(const struct graphql_place *place, const json_t *field)
{
    const char *name = json_text_at(field, "name");
    if (json_object_get(field, "fields"))
        return graphql_place_after(place, name);
    return graphql_scalar_is_listed(place, name) ? place : NULL;
}

static int check_paths(const struct judge *judge, const json_t *loan, const struct graphql_place *place,
                       const json_t *field)
{
    const char *name = json_text_at(field, "name");
    if (!place || json_flag_at(field, "mixed"))
        return refuse_by(
            judge, "graphql.fields",
            "with a personal token only listed fields pass, and %.64s is not listed there, or shares "
            "its key with another. Leave it out, or use the REST API",
            name);
    if (place->needs && !loan_has_any(loan, place->needs, "read"))
        return refuse_by(judge, "grant.permissions",
                         "%.64s needs \"%.*s: read\", which the user can add to the grant", name,
                         (int)strcspn(place->needs, " "), place->needs);
    const char *key = NULL;
    json_t *inner = NULL;
    json_object_foreach (json_object_get(field, "fields"), key, inner)
        if (check_paths(judge, loan, place_of(place, inner), inner) < 0)
            return -1;
    return 0;
}

/*
 * Ids of people say who is told or assigned. Any other could reach into a project or another repository, so
 * it must lie in the loan's. Only a pull request's head is merely read, and may be any of the run's.
 */
static bool names_only_tied(const struct judge *judge, const json_t *loan, const char *key, json_t *value)
{
    static const char *const harmless[] = {"clientMutationId", "actorIds", "assigneeIds", "botIds",
                                           "teamIds",          "userIds",  NULL};
    static const char *const ids[] = {"id", "*Id", "*Ids", NULL};
    const char *inner_key = NULL;
    json_t *inner = NULL;
    json_object_foreach (value, inner_key, inner)
        if (!names_only_tied(judge, loan, inner_key, inner))
            return false;
    JSON_EACH (item, value)
        if (!names_only_tied(judge, loan, key, item))
            return false;
    if (json_is_object(value) || json_is_array(value) || json_is_null(value) || text_in(key, harmless) ||
        !text_matches_any(key, ids))
        return true;
    const json_t *tie = tie_of(judge, value);
    return tie && (json_object_get(tie, "loan") == loan || text_equal(key, "headRepositoryId"));
}

static int refuse_untied(const struct judge *judge, const char *name)
{
    return refuse_by(
        judge, "graphql.node",
        "%.64s names an id that this run has not seen in that repository. Query it first, through "
        "repository(owner, name)",
        name);
}

static bool has_own_head(const struct judge *judge, const json_t *loan, const json_t *input)
{
    const json_t *fork = json_object_get(tie_of(judge, json_object_get(input, "headRepositoryId")), "loan");
    return head_is_within(judge->loans, loan, json_object_get(input, "headRefName"),
                          json_object_get(fork, "repo"));
}

static int judge_terms(const struct judge *judge, const json_t *field)
{
    const char *name = json_text_at(field, "name");
    const struct graphql_mutation *mutation = graphql_mutation_named(name);
    const json_t *token = judge->verdict->loan;
    const json_t *loan = json_object_get(field, "loan");
    bool wide = json_flag_at(token, "wide");
    if (wide && (!loan || !names_only_tied(judge, loan, "", json_object_get(field, "arguments"))))
        return refuse_untied(judge, name);
    if (wide && !has_own_head(judge, loan, argument(field, "input")))
        return refuse_by(judge, "forge.other-repository", FOREIGN_HEAD);
    if (mutation->needs && !loan_has_any(loan ? loan : token, mutation->needs, "write"))
        return refuse_by(judge, "grant.permissions",
                         "%s needs \"%.*s: write\", which the user can add to the grant", mutation->what,
                         (int)strcspn(mutation->needs, " "), mutation->needs);
    return wide ? check_paths(judge, loan, graphql_place_named("result"), field) : 0;
}

static int judge_mutation(const struct judge *judge, const json_t *field)
{
    const char *name = json_text_at(field, "name");
    if (graphql_mutation_is_reversible(name))
        return judge_terms(judge, field);
    const struct graphql_mutation *mutation = graphql_mutation_named(name);
    struct graphql_verdict *verdict = judge->verdict;
    bool asks = loan_asks(verdict->loan);
    AUTO_FREE char *lack = !asks          ? NULL
                           : judge->alone ? otherwise_lack(verdict->loan, mutation->needs)
                                          : xstrdup("only a document with one operation is asked about");
    if (asks && !lack && judge_terms(judge, field) == 0) {
        verdict->outside = true;
        verdict->what = mutation->what;
        verdict->needs = mutation->needs;
        error_set(&verdict->why, "%s (%.64s) is not done from here", mutation->what, name);
        return 0;
    }
    AUTO_FREE char *words = otherwise_words(verdict->loan, lack || !asks ? lack : verdict->why.text);
    return refuse_by(judge, "api.otherwise",
                     "%s (%.64s) is not done from here (%s). Say in a pull request or a comment what is "
                     "needed, or ask the user",
                     mutation->what, name, words);
}

static int judge_query(const struct judge *judge, const json_t *field)
{
    const char *name = json_text_at(field, "name");
    const json_t *loan = json_object_get(field, "loan");
    if (!loan && text_equal(name, "repository"))
        return refuse_by(
            judge, "forge.other-repository",
            "GraphQL needs a credential, so it reads only this run's repositories. Read public ones "
            "through REST; or the user can start a run with `--repo OWNER/NAME`");
    if (!json_flag_at(judge->verdict->loan, "wide"))
        return 0;
    if (!loan && text_equal(name, "node"))
        return refuse_untied(judge, name);
    return check_paths(judge, loan,
                       loan ? graphql_place_named(json_text_at(field, "place"))
                            : graphql_place_after(graphql_place_named("query"), name),
                       field);
}

static int judge_operation(const struct judge *judge, const json_t *operation)
{
    const json_t *token = judge->verdict->loan;
    const char *kind = json_text_at(operation, "kind");
    const char *key = NULL;
    json_t *field = NULL;
    if (text_equal(kind, "subscription"))
        return refuse_by(judge, "api.malformed", "subscriptions are not passed on; use a query");
    json_object_foreach (json_object_get(operation, "fields"), key, field) {
        const json_t *loan = json_object_get(field, "loan");
        if (json_flag_at(field, "mixed"))
            return refuse_by(judge, "api.malformed",
                             "two different fields have one key; give each its own alias");
        if (loan && !text_equal(json_text_at(loan, "provider"), json_text_at(token, "provider")))
            return refuse_by(judge, "api.malformed",
                             "these repositories have different providers; ask for each alone");
        if (graphql_mutation_is_foreign(json_text_at(field, "name")))
            return refuse_by(judge, "forge.other-repository",
                             "no repository is made from here; ask the user to make it");
        /* A token that enters the sandbox is bound by nothing but its own scope. */
        if (text_equal(json_text_at(field, "name"), "__typename") ||
            (text_equal(json_text_at(token, "deliver"), "token") && text_equal(kind, "mutation")))
            continue;
        if ((text_equal(kind, "mutation") ? judge_mutation : judge_query)(judge, field) < 0)
            return -1;
    }
    return 0;
}

/* Gives each operation its "fields". */
static int select_all(const struct judge *judge, const json_t *document, json_t *variables)
{
    size_t budget = GRAPHQL_FIELDS_MAX;
    size_t mutations = 0;
    JSON_EACH (operation, json_object_get(document, "operations")) {
        json_t *fields = graphql_select(document, operation, variables, &budget, &judge->verdict->why);
        if (json_object_set_new(operation, "fields", fields) < 0)
            return -1;
        bool mutates = text_equal(json_text_at(operation, "kind"), "mutation");
        mutations += mutates ? json_object_size(fields) : 0;
        if (mutations > MUTATIONS_MAX)
            return fail(&judge->verdict->why, "it has over %d mutations; send fewer at a time",
                        MUTATIONS_MAX);
        const char *key = NULL;
        json_t *field = NULL;
        json_object_foreach (fields, key, field)
            locate(judge, field, mutates);
    }
    return 0;
}

static const json_t *chosen_operation(const json_t *document, const char *name, struct error *error)
{
    const json_t *chosen = NULL;
    size_t count = 0;
    JSON_EACH (operation, json_object_get(document, "operations")) {
        if (!name || !name[0] || text_equal(name, json_text_at(operation, "name"))) {
            chosen = operation;
            count++;
        }
    }
    if (count != 1)
        error_set(error, "it and its operationName do not name exactly one operation");
    return count == 1 ? chosen : NULL;
}

static json_t *parse_request(const json_t *request, struct graphql_verdict *verdict)
{
    json_t *variables = json_object_get(request, "variables");
    if (!json_text_at(request, "query") ||
        (variables && !json_is_object(variables) && !json_is_null(variables))) {
        error_set(&verdict->why, "query must be a text, and variables an object");
        return NULL;
    }
    json_auto_t *tokens = graphql_lex(json_text_at(request, "query"), &verdict->why);
    AUTO_BUF struct buf text = BUF(SIZE_MAX / 4);
    JSON_EACH (token, tokens)
        buf_printf(&text, text_equal(json_string_value(token), "$") ? "%s" : "%s ", json_string_value(token));
    verdict->body = json_pack("{ss sO* ss*}", "query", buf_text(&text), "variables", variables,
                              "operationName", json_text_at(request, "operationName"));
    return tokens ? graphql_parse(tokens, &verdict->why) : NULL;
}

static void describe(const json_t *operation, struct graphql_verdict *verdict)
{
    verdict->writes = text_equal(json_text_at(operation, "kind"), "mutation");
    verdict->rule = verdict->outside ? "api.otherwise" : verdict->writes ? "api.reversible" : "api.read";
    verdict->fields = json_incref(json_object_get(operation, "fields"));
    verdict->names = json_array();
    const char *key = NULL;
    json_t *field = NULL;
    json_object_foreach (verdict->fields, key, field) {
        AUTO_FREE char *name = xstrndup(json_text_at(field, "name"), NAME_RECORDED);
        if (json_array_size(verdict->names) < NAMES_RECORDED)
            json_list_add(verdict->names, name);
    }
}

/* An id says nothing to a person, so a target goes by its repository and number where those are known. */
static void describe_mutations(const struct judge *judge)
{
    struct graphql_verdict *verdict = judge->verdict;
    AUTO_BUF struct buf call = BUF(64 * KIB);
    verdict->arguments = json_array();
    const char *key = NULL;
    json_t *field = NULL;
    json_object_foreach (verdict->fields, key, field) {
        const struct graphql_mutation *mutation = graphql_mutation_named(json_text_at(field, "name"));
        const json_t *id = subject_of(field);
        const json_t *tie = tie_of(judge, id);
        buf_printf(&call, "%s%.64s", call.len ? ", " : "", json_text_at(field, "name"));
        if (json_number_at(tie, "number") || text_equal(json_text_at(tie, "place"), "repository"))
            buf_printf(&call, " on %s", json_text_at(json_object_get(tie, "loan"), "repo"));
        else if (json_is_string(id))
            buf_printf(&call, " on the id %.128s",
                       text_made_of(json_string_value(id), TEXT_ALNUM "_-=+/") ? json_string_value(id)
                                                                               : "in its body");
        if (json_number_at(tie, "number"))
            buf_printf(&call, "#%lld", (long long)json_number_at(tie, "number"));
        json_array_append(verdict->arguments, json_object_get(field, "arguments"));
        verdict->what = verdict->what ? verdict->what : mutation->what;
    }
    verdict->what = verdict->what ? verdict->what : "a mutation";
    verdict->call = json_printable(buf_text(&call));
}

int graphql_judge(const json_t *request, json_t *loans, const json_t *nodes, struct graphql_verdict *verdict)
{
    struct judge judge = {loans, nodes, verdict, false};
    json_auto_t *document = parse_request(request, verdict);
    const json_t *chosen =
        document ? chosen_operation(document, json_text_at(request, "operationName"), &verdict->why) : NULL;
    if (!chosen || select_all(&judge, document, json_object_get(request, "variables")) < 0)
        return refuse_by(&judge, "api.malformed", "the GraphQL request cannot be judged: %s",
                         verdict->why.text);
    if (!verdict->loan)
        verdict->loan = json_array_get(loans, 0);
    judge.alone = json_array_size(json_object_get(document, "operations")) == 1;
    JSON_EACH (operation, json_object_get(document, "operations"))
        if (judge_operation(&judge, operation) < 0)
            return -1;
    describe(chosen, verdict);
    if (verdict->writes)
        describe_mutations(&judge);
    return 0;
}

void graphql_verdict_clear(struct graphql_verdict *verdict)
{
    json_decref(verdict->body);
    json_decref(verdict->fields);
    json_decref(verdict->names);
    json_decref(verdict->call);
    json_decref(verdict->arguments);
}
