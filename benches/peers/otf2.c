/* One thread only. */
#include <otf2/otf2.h>

#include "../c/floor.h"
#include "tool.h"

static OTF2_Archive *archive;
static OTF2_EvtWriter *writer;

static OTF2_FlushType always_flush(void *user, OTF2_FileType type, OTF2_LocationRef where, void *caller, bool last) {
    (void)user, (void)type, (void)where, (void)caller, (void)last;
    return OTF2_FLUSH;
}

static void open_archive(void) {
    static const OTF2_FlushCallbacks callbacks = {.otf2_pre_flush = always_flush};
    archive = OTF2_Archive_Open("run", "trace", OTF2_FILEMODE_WRITE, 1 << 20, 4 << 20, OTF2_SUBSTRATE_POSIX,
                                OTF2_COMPRESSION_NONE);
    OTF2_Archive_SetFlushCallbacks(archive, &callbacks, NULL);
    OTF2_Archive_SetSerialCollectiveCallbacks(archive);
    OTF2_Archive_OpenEvtFiles(archive);
    writer = OTF2_Archive_GetEvtWriter(archive, 0);
}

void tool_pairs(long pairs) {
    if (!writer)
        open_archive();
    for (long i = 0; i < pairs; i++) {
        OTF2_EvtWriter_Enter(writer, NULL, ticks(), 0);
        OTF2_EvtWriter_Leave(writer, NULL, ticks(), 0);
    }
}

void tool_close(void) {
    OTF2_Archive_CloseEvtWriter(archive, writer);
    OTF2_Archive_CloseEvtFiles(archive);
    OTF2_Archive_Close(archive);
}
