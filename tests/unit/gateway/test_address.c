#include "common/address.h"
#include "tests/unit/gateway/rules.h"

static const struct {
    const char *text;
    enum address_class class;
} classes[] = {
    {"192.0.2.1", ADDRESS_PUBLIC},
    {"172.15.255.255", ADDRESS_PUBLIC},
    {"172.32.0.0", ADDRESS_PUBLIC},
    {"100.128.0.0", ADDRESS_PUBLIC},
    {"168.63.129.17", ADDRESS_PUBLIC},
    {"169.255.0.0", ADDRESS_PUBLIC},
    {"[2001:db8::1]", ADDRESS_PUBLIC},
    {"[64:ff9b::192.0.2.1]", ADDRESS_PUBLIC},
    {"10.0.0.1", ADDRESS_PRIVATE},
    {"172.16.0.0", ADDRESS_PRIVATE},
    {"172.31.255.255", ADDRESS_PRIVATE},
    {"192.168.1.1", ADDRESS_PRIVATE},
    {"100.100.100.201", ADDRESS_PRIVATE},
    {"[fd00::1]", ADDRESS_PRIVATE},
    {"[64:ff9b::10.0.0.1]", ADDRESS_PRIVATE},
    {"[2002:a00:1::]", ADDRESS_PRIVATE},
    {"127.0.0.1", ADDRESS_LOOPBACK},
    {"127.255.255.254", ADDRESS_LOOPBACK},
    {"[::1]", ADDRESS_LOOPBACK},
    {"[::127.0.0.1]", ADDRESS_LOOPBACK},
    {"[::ffff:127.0.0.1]", ADDRESS_LOOPBACK},
    {"0", ADDRESS_UNUSABLE},
    {"0.1.2.3", ADDRESS_UNUSABLE},
    {"224.0.0.1", ADDRESS_UNUSABLE},
    {"255.255.255.255", ADDRESS_UNUSABLE},
    {"[::]", ADDRESS_UNUSABLE},
    {"[ff02::1]", ADDRESS_UNUSABLE},
    {"[2001::1]", ADDRESS_UNUSABLE},
    {"[64:ff9b:1::1]", ADDRESS_UNUSABLE},
};

START_TEST(an_address_is_classified_by_its_bits)
{
    struct endpoint endpoint = endpoint_of(classes[_i].text);
    ck_assert(endpoint.is_address);
    ck_assert_int_eq(address_classify(&endpoint.address, PORT_HTTPS), classes[_i].class);
    ck_assert(!endpoint_is_metadata(&endpoint));
}
END_TEST

void add_tests(TCase *tests)
{
    add_table_test(tests, an_address_is_classified_by_its_bits, classes);
}
