#include "cli/merge/stage.h"
