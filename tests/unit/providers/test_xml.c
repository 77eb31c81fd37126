#include "providers/xml.h"
#include "tests/unit/unit.h"

static json_t *leaves_of(const char *text)
{
    AUTO_BUF struct buf document = BUF(MIB);
    buf_add_text(&document, text);
    return xml_leaves(&document);
}

START_TEST(gives_leaves_under_their_parents)
{
    json_auto_t *leaves =
        leaves_of("<?xml version='1.0'?>\n<R xmlns='x'>\n <A><K>a&amp;<![CDATA[<b>]]></K></A>\n"
                  " <B><K>c</K><E/></B></R>");
    json_auto_t *expected = json_pack("{ss ss ss}", "A.K", "a&<b>", "B.K", "c", "B.E", "");
    ck_assert(json_equal(leaves, expected));
}
END_TEST

#define NEST(inner) "<a><a><a><a>" inner "</a></a></a></a>"

static const char *const refused[] = {
    "",
    "{}",
    "<R><K>cut",
    "<R><K>a</K><K>b</K></R>",
    "<R><K>&unknown;</K></R>",
    "<!DOCTYPE R><R><K>a</K></R>",
    "<!DOCTYPE R [<!ENTITY e 'a'>]><R><K>&e;</K></R>",
    NEST(NEST(NEST(NEST("<a/>")))),
};

START_TEST(refuses_what_is_doubtful)
{
    ck_assert_ptr_null(leaves_of(refused[_i]));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, gives_leaves_under_their_parents);
    add_table_test(tests, refuses_what_is_doubtful, refused);
}
