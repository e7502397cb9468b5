// The warning for a use of what the prelude restores. The compiler shows each text once.
#pragma once

#define __SOFTWARP_DROPPED(version, name, successor)                                               \
  __attribute__((                                                                                  \
      diagnose_if(true, "CUDA " version " dropped " name ", so nvcc refuses this; use " successor, \
                  "warning")))
