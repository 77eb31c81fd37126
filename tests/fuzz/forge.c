/* Git's protocol and GraphQL, as the gateway reads them. */
#include "broker/forge/advert.h"
#include "broker/forge/graphql.h"
#include "broker/forge/graphql_rules.h"
#include "broker/forge/pack.h"
#include "broker/forge/push.h"
#include "broker/forge/push_rules.h"
#include "tests/fuzz/fuzz.h"

#define OLD_ID "1111111111111111111111111111111111111111"

static json_t *loan_for_api(bool wide)
{
    return json_pack("{ss ss sb s{ss ss ss} s[s]}", "provider", "github", "repo", "acme/api", "wide", wide,
                     "permissions", "contents", "write", "issues", "write", "pull_requests", "write", "push",
                     "refs/heads/agent/*");
}

static struct bytes bytes_of(const struct piece *piece)
{
    return (struct bytes){piece->bytes, piece->len};
}

/* A push's commands, and the forge's report. */
bool fuzz_push(const struct piece *in, UNUSED size_t count)
{
    CLEANUP(push_clear) struct push push = {0};
    struct error error;
    if (push_parse(bytes_of(in), &push, &error) != 1)
        return false;
    REQUIRE(push.pack_at <= in->len && json_array_size(push.commands) <= PUSH_COMMANDS_MAX);
    json_auto_t *loan = loan_for_api(false);
    JSON_EACH (command, push.commands) {
        push_judge(loan, "refs/heads/main", NULL, "", command);
        REQUIRE(json_text_at(command, "refusal") ||
                text_after(json_text_at(command, "ref"), "refs/heads/agent/"));
    }
    json_decref(push_accepted(&push, bytes_of(in + 1)));

    AUTO_BUF struct buf report = BUF(PUSH_REPORT_MAX);
    push_write_refusal(&push, &report);
    json_auto_t *accepted = push_accepted(&push, (struct bytes){buf_text(&report), report.len});
    REQUIRE(!push.reports || json_array_size(accepted) == 0);
    return true;
}

bool fuzz_advert(const struct piece *in, UNUSED size_t count)
{
    AUTO_FREE char *head = advert_read_head(bytes_of(in));
    struct advert advert = {0};
    struct bytes input = bytes_of(in);
    AUTO_BUF struct buf output = BUF(MIB);
    if (advert_convert(&advert, &input, &output) < 0)
        return head;
    struct bytes written = {buf_text(&output), output.len};
    for (struct bytes payload; written.len > 0;)
        REQUIRE(packet_take(&written, &payload) >= PACKET_END);
    return advert.stage == ADVERT_DONE;
}

bool fuzz_pack(const struct piece *in, size_t count)
{
    AUTO_BUF struct buf joined = pieces_deflated(in, count);
    AUTO_FREE char *exact = memcpy(xcalloc(joined.len + !joined.len, 1), buf_text(&joined), joined.len);
    struct bytes pack = {exact, joined.len};
    bool cut_short = false;
    json_decref(pack_outline(pack, true));
    json_decref(pack_outline(pack, false));
    json_auto_t *commits = pack_commits(pack, false, &cut_short);
    json_auto_t *shallow = json_object();
    const char *id = NULL;
    json_t *parents = NULL;
    json_object_foreach (commits, id, parents) {
        json_auto_t *frontier = pack_frontier(commits, shallow, OLD_ID, id);
        REQUIRE(!frontier || !json_list_has(parents, OLD_ID));
    }
    return json_object_size(commits) > 0;
}

/* The document that is sent on has the tokens that were judged. */
static void check_respelling(const char *query, const char *sent)
{
    struct error error;
    json_auto_t *judged = graphql_lex(query, &error);
    json_auto_t *again = graphql_lex(sent, &error);
    REQUIRE(json_equal(judged, again));
}

static bool judge_graphql(const json_t *request, const json_t *data, bool wide)
{
    json_auto_t *loans = json_pack("[o]", loan_for_api(wide));
    json_auto_t *nodes =
        json_pack("{s{sO ss}}", "R_1", "loan", json_array_get(loans, 0), "place", "repository");
    CLEANUP(graphql_verdict_clear) struct graphql_verdict verdict = {0};
    if (graphql_judge(request, loans, nodes, &verdict) < 0)
        return false;
    check_respelling(json_text_at(request, "query"), json_text_at(verdict.body, "query"));
    graphql_learn(nodes, verdict.fields, data);
    return true;
}

/* A document, its variables, and the reply's data. */
bool fuzz_graphql(const struct piece *in, UNUSED size_t count)
{
    json_auto_t *request = json_pack("{so* so*}", "query", json_string(in[0].text), "variables",
                                     json_parse_object(in[1].bytes, in[1].len));
    json_auto_t *data = json_parse_object(in[2].bytes, in[2].len);
    (void)judge_graphql(request, data, true);
    return judge_graphql(request, data, false);
}
