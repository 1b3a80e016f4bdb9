/*
 * fuzz_profile.c: the reader of AWS's profile files.  What it finds must be part of one line of the
 * input, and a setting that is appended must be found whatever precedes it.
 */
#include "fuzz.h"

#include "cli/net/ini.h"

#include <stdio.h>
#include <stdlib.h>

#define APPENDED "\n[profile a]\ns3 =\n  key = inner\nkey = outer"

static void
check(const char *text, const char *parent, const char *expected)
{
    size_t length;
    const char *value = haul_ini_find(text, "profile a", parent, "key", &length);

    FUZZ_CHECK(value == NULL || (value > text && value + length <= strchrnul(value, '\n')));
    FUZZ_CHECK(expected == NULL || (value != NULL && length == strlen(expected) &&
                                    memcmp(value, expected, length) == 0));
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *) data, size);
    char *longer;

    FUZZ_CHECK(text != NULL && asprintf(&longer, "%s" APPENDED, text) >= 0);
    check(text, NULL, NULL);
    check(text, "s3", NULL);
    check(longer, NULL, "outer");
    check(longer, "s3", "inner");
    free(longer);
    free(text);
    return 0;
}
