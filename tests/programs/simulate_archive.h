// The part of simulate.c that opens the archive, and writes its definitions.

static OTF2_FlushType always_flush(void *data, OTF2_FileType type, OTF2_LocationRef location,
                                   void *caller, bool is_final) {
    (void)data, (void)type, (void)location, (void)caller, (void)is_final;
    return OTF2_FLUSH;
}

static OTF2_Archive *open_archive(const char *directory) {
    static const OTF2_FlushCallbacks flush = {always_flush, NULL};
    // Score-P's chunk size, unless that would take gigabytes here.
    uint64_t chunk = ranks > 256 ? OTF2_CHUNK_SIZE_MIN : OTF2_CHUNK_SIZE_EVENTS_DEFAULT;
    // The group of all ranks is one record, which must fit in a chunk.
    uint64_t definitions = later(OTF2_CHUNK_SIZE_MIN, 10 * ranks);
    OTF2_Archive *archive = OTF2_Archive_Open(directory, "traces", OTF2_FILEMODE_WRITE, chunk,
        definitions, OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
    if (!archive || OTF2_Archive_SetFlushCallbacks(archive, &flush, NULL) ||
        OTF2_Archive_SetSerialCollectiveCallbacks(archive) || OTF2_Archive_OpenEvtFiles(archive))
        return NULL;
    return archive;
}

static OTF2_StringRef define_string(OTF2_GlobalDefWriter *writer, const char *format, long number) {
    static OTF2_StringRef next;
    char text[64];
    snprintf(text, sizeof text, format, number);
    OTF2_GlobalDefWriter_WriteString(writer, next, text);
    return next++;
}

static OTF2_ErrorCode close_archive(OTF2_Archive *archive, const uint64_t *records, int has_mpi,
                                    int has_inter) {
    uint64_t *members = calloc(ranks, sizeof *members);
    long end = 0;
    OTF2_Archive_OpenDefFiles(archive);
    EACH(r) {
        members[r] = r, end = later(end, clock_of(r) - EPOCH);
        OTF2_Archive_CloseDefWriter(archive, OTF2_Archive_GetDefWriter(archive, r));
    }
    OTF2_Archive_CloseEvtFiles(archive);
    OTF2_Archive_CloseDefFiles(archive);

    OTF2_GlobalDefWriter *out = OTF2_Archive_GetGlobalDefWriter(archive);
    OTF2_GlobalDefWriter_WriteClockProperties(out, 1000000000, EPOCH, end, OTF2_UNDEFINED_TIMESTAMP);
    OTF2_StringRef none = define_string(out, "", 0), node = define_string(out, "node", 0);
    for (int region = 0; region < REGIONS; region++) {
        OTF2_StringRef name = define_string(out, names[region], 0);
        OTF2_GlobalDefWriter_WriteRegion(out, region, name, name, none, OTF2_REGION_ROLE_FUNCTION,
            region < MAIN ? OTF2_PARADIGM_MPI : OTF2_PARADIGM_USER, 0, none, 0, 0);
    }
    EACH(r) {
        if (r % per_node == 0)
            OTF2_GlobalDefWriter_WriteSystemTreeNode(out, r / per_node,
                define_string(out, "node%ld", r / per_node), node, OTF2_UNDEFINED_SYSTEM_TREE_NODE);
        OTF2_StringRef name = define_string(out, "rank %ld", r);
        OTF2_GlobalDefWriter_WriteLocationGroup(out, r, name, OTF2_LOCATION_GROUP_TYPE_PROCESS,
            r / per_node, OTF2_UNDEFINED_LOCATION_GROUP);
        OTF2_GlobalDefWriter_WriteLocation(out, r, name, OTF2_LOCATION_TYPE_CPU_THREAD, records[r], r);
    }
#define GROUP(id, type, count, list) OTF2_GlobalDefWriter_WriteGroup( \
    out, id, none, OTF2_GROUP_TYPE_COMM_##type, OTF2_PARADIGM_MPI, 0, count, list)
    if (has_mpi) {
        GROUP(0, LOCATIONS, ranks, members);
        GROUP(1, GROUP, ranks, members);
        OTF2_GlobalDefWriter_WriteComm(out, WORLD, none, 1, OTF2_UNDEFINED_COMM, 0);
    }
    if (has_inter) {
        GROUP(2, GROUP, 1, members);
        GROUP(3, GROUP, ranks - 1, members + 1);
        OTF2_GlobalDefWriter_WriteInterComm(out, INTER, none, 2, 3, WORLD, 0);
    }
    return OTF2_Archive_Close(archive);
}
