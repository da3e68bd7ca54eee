// Another tool for NVTX.
#include <stdio.h>

int InitializeInjectionNvtx2(void *table) { return table && puts("the other tool"); }
