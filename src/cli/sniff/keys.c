#include "cli/sniff/keys.h"

void
haul_keys_guide(haul_findings *found)
{
}
