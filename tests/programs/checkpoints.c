/* Writes a mebibyte four times, with pauses, to the named file unless that is "none". */
#include <fcntl.h>
#include <laggard.h>
#include <string.h>
#include <unistd.h>

static char data[1 << 20];

int main(int count, char **arguments) {
    const char *name = arguments[count - 1];
    const int file = strcmp(name, "none") ? creat(name, 0600) : -1;
    LAGGARD_BEGIN("all");
    for (int step = 0; step < 4 && file >= 0; step++) {
        usleep(100000);
        if (write(file, data, sizeof data) < 0) return 1;
    }
    LAGGARD_END("all");
    return 0;
}
