/*
 * replay.c: runs a fuzz target on the named files, where libFuzzer is not linked in.
 */
#include "fuzz.h"

#include <stdio.h>

int
main(int argc, char **argv)
{
    static uint8_t input[1 << 20];

    for (int i = 1; i < argc; i++)
    {
        FILE *file = fopen(argv[i], "rb");
        size_t size;

        FUZZ_CHECK(file != NULL);
        size = fread(input, 1, sizeof(input), file);
        FUZZ_CHECK(feof(file) && fclose(file) == 0);
        printf("%s\n", argv[i]);
        FUZZ_CHECK(fflush(stdout) == 0);
        LLVMFuzzerTestOneInput(input, size);
    }
    return 0;
}
