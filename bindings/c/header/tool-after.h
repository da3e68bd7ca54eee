/* What a plugin defines. It is called as each process starts, even a shell, so real work belongs in
 * `begin`. Null declines. `host` stays valid. */
#ifdef __cplusplus
extern "C"
#endif
__attribute__((visibility("default"))) const laggard_subscriber *laggard_tool(const laggard_host *host);

/* The values of a column of numbers in one of Laggard's batches, or null if it has none of that name
 * and Arrow format: "i" for int32_t, "l" for int64_t, "g" for double. A null value reads as 0. */
static inline const void *laggard_column(const struct ArrowSchema *schema, const struct ArrowArray *rows,
                                         const char *name, const char *format) {
    for (int64_t at = 0; at < schema->n_children; at++)
        if (!strcmp(schema->children[at]->name, name) && !strcmp(schema->children[at]->format, format))
            return rows->children[at]->buffers[1];
    return 0;
}

#endif /* LAGGARD_TOOL_H */
