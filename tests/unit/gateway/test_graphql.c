#include "broker/forge/graphql_rules.h"
#include "common/text.h"
#include "tests/unit/unit.h"

#include <string.h>

#define COMMENT(body) "addComment(input: {subjectId: \"I\", body: " body "}) { clientMutationId }"
#define MERGE "mergePullRequest(input: {}) { clientMutationId }"

static int judge(const char *query, struct graphql_verdict *verdict)
{
    json_auto_t *loans = json_pack("[{ss ss s{ss}}]", "provider", "github", "repo", "acme/api", "permissions",
                                   "issues", "write");
    json_auto_t *request = json_pack("{ss}", "query", query);
    return graphql_judge(request, loans, NULL, verdict);
}

static const struct {
    const char *query, *rule;
} documents[] = {
    {"mutation { " COMMENT("\"}) " MERGE " #\"") " }", "api.reversible"},
    {"mutation { " COMMENT("\"\"\" \\\"\"\" }) " MERGE " \"\"\"") " }", "api.reversible"},
    {"mutation { mergePullRequest: " COMMENT("null") " } # " MERGE, "api.reversible"},
    {"query Q($a: [[Int!]]! = [[-1.5e3]] @d) @e(f: {g: H}) { a(b: $a) ... @include(if: true) { c } }",
     "api.read"},
    {"mutation { " COMMENT("\"\\\\\"") " " MERGE " }", "api.otherwise"},
    {"mutation { " COMMENT("\"\"") " ... @skip(if: true) { " MERGE " } }", "api.otherwise"},
    {"mutation { ...A } fragment A on M { ...B } fragment B on M { x: brandNewMutation }", "api.otherwise"},
    {"mutation { x: " COMMENT("\"\"") " x: " MERGE " }", "api.malformed"},
    {"mutation { ...A } fragment A on M { __typename } fragment A on M { " MERGE " }", "api.malformed"},
    {"{ repository(owner: \"acme\", name: \"api\", name: \"payroll\") { id } }", "api.malformed"},
    {"mutation { addAssigneesToAssignable(input: {}) { clientMutationId } }", "api.reversible"},
    {"query($a: I, $b: I = {c: $a}) { d(e: $b) }", "api.malformed"},
    {"mutation { ...Missing }", "api.malformed"},
    {"mutation { " COMMENT("\"a\nb\"") " }", "api.malformed"},
    {"mutation { " COMMENT("\"\"\"open") " }", "api.malformed"},
    {"mutation { " COMMENT("1x") " }", "api.malformed"},
    {"subscription { a }", "api.malformed"},
    {"type T { a }", "api.malformed"},
    {"{ a\xe2\x80\xa8 }", "api.malformed"},
    {"{}", "api.malformed"},
    {"", "api.malformed"},
};

START_TEST(a_document_is_judged_by_its_fields_not_by_its_text)
{
    CLEANUP(graphql_verdict_clear) struct graphql_verdict verdict = {0};
    int result = judge(documents[_i].query, &verdict);
    ck_assert_str_eq(verdict.rule, documents[_i].rule);
    ck_assert_int_eq(result == 0, text_after(verdict.rule, "api.re") != NULL);
}
END_TEST

START_TEST(what_is_sent_on_has_no_comment_and_only_plain_strings)
{
    CLEANUP(graphql_verdict_clear) struct graphql_verdict verdict = {0};
    ck_assert_int_eq(judge("{a(b:\"\"\"\r\n  one\r\n    \\\"\"\"\n\n  \"\"\",c:\"\\u0041\")#x\r}", &verdict),
                     0);
    ck_assert_str_eq(json_text_at(verdict.body, "query"),
                     "{ a ( b : \"one\\n  \\\"\\\"\\\"\" c : \"A\" ) } ");
}
END_TEST

START_TEST(no_start_of_a_document_passes)
{
    const char *whole = documents[_i].query;
    for (size_t len = 0; len < (size_t)(strstr(whole, "} }") - whole) + 2; len++) {
        CLEANUP(graphql_verdict_clear) struct graphql_verdict verdict = {0};
        AUTO_FREE char *start = xstrndup(whole, len);
        ck_assert_int_eq(judge(start, &verdict), -1);
    }
}
END_TEST

START_TEST(depth_and_spreading_are_bounded)
{
    AUTO_BUF struct buf query = BUF(MIB);
    buf_add_text(&query, (const char *[]){"{", "{a(b:", "{...F0} fragment F40 on Q {a}"}[_i]);
    for (int i = 0; i < (_i == 2 ? 40 : 10000); i++)
        (void)(_i == 2 ? buf_printf(&query, "fragment F%d on Q {...F%d ...F%d}", i, i + 1, i + 1)
                       : buf_add_text(&query, _i == 0 ? "a{" : "["));
    CLEANUP(graphql_verdict_clear) struct graphql_verdict verdict = {0};
    ck_assert_int_eq(judge(query.data, &verdict), -1);
    ck_assert_ptr_nonnull(strstr(verdict.why.text, " over "));
}
END_TEST

START_TEST(no_more_mutations_pass_than_the_record_names)
{
    AUTO_BUF struct buf query = BUF(MIB);
    buf_add_text(&query, "mutation {");
    for (int i = 0; i < _i; i++)
        buf_printf(&query, " a%d: " COMMENT("null"), i);
    buf_add_text(&query, "}");
    CLEANUP(graphql_verdict_clear) struct graphql_verdict verdict = {0};
    ck_assert_int_eq(judge(query.data, &verdict), _i == 16 ? 0 : -1);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, no_more_mutations_pass_than_the_record_names, 16, 18);
    add_table_test(tests, a_document_is_judged_by_its_fields_not_by_its_text, documents);
    tcase_add_test(tests, what_is_sent_on_has_no_comment_and_only_plain_strings);
    tcase_add_loop_test(tests, no_start_of_a_document_passes, 0, 2);
    tcase_add_loop_test(tests, depth_and_spreading_are_bounded, 0, 3);
}
