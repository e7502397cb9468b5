#include "ptx/program.h"
