/* Loads, calls and unloads libraries, as its arguments say:
 *   now:FILE, lazy:FILE, global:FILE              load one
 *   deep:FILE, lazy-deep:FILE                     the same, with RTLD_DEEPBIND
 *   call:NAME                                     print what the newest one's function returns
 *   where:NAME                                    print the address of that function
 *   close                                         unload the newest */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static void *libraries[16];
static int loaded;

static void *find(const char *name) {
    void *found = NULL;
    for (int at = loaded; !found && at-- > 0;)
        found = dlsym(libraries[at], name);
    return found;
}

static int flags_of(const char *verb) {
    if (strcmp(verb, "now") == 0)
        return RTLD_NOW;
    if (strcmp(verb, "global") == 0)
        return RTLD_NOW | RTLD_GLOBAL;
    if (strcmp(verb, "lazy-deep") == 0)
        return RTLD_LAZY | RTLD_DEEPBIND;
    return strcmp(verb, "deep") == 0 ? RTLD_NOW | RTLD_DEEPBIND : RTLD_LAZY;
}

int main(int argc, char **argv) {
    for (int at = 1; at < argc; at++) {
        const char *verb = strtok(argv[at], ":"), *name = strtok(NULL, "");
        if (strcmp(verb, "call") == 0)
            printf("%d\n", ((int (*)(void))find(name))());
        else if (strcmp(verb, "where") == 0)
            printf("%p\n", find(name));
        else if (strcmp(verb, "close") == 0)
            dlclose(libraries[--loaded]);
        else if (!(libraries[loaded++] = dlopen(name, flags_of(verb))))
            return puts(dlerror()), 1;
    }
    return 0;
}
