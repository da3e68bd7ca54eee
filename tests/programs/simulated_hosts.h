// Puts each rank on a host of its own choosing, as far as liblaggard_state can tell.
#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>

static char simulated_host;

int gethostname(char *name, size_t room) {
    struct utsname real;
    uname(&real);
    return (simulated_host ? snprintf(name, room, "%c", simulated_host)
                           : snprintf(name, room, "%s", real.nodename)) < 0;
}

// HOSTS has a letter for each rank, and hosts/LETTER is that host's storage. Call it after MPI_Init.
static void move_to_host(int rank) {
    char directory[16];
    if (!getenv("HOSTS")) return;
    simulated_host = getenv("HOSTS")[rank];
    snprintf(directory, sizeof directory, "hosts/%c", simulated_host);
    setenv("LAGGARD_STATE_LOCAL", directory, 1);
}
