/* What pairs.c needs of a tracer. Each file beside it gives these for one. */
#ifdef __cplusplus
extern "C" {
#endif

/* Records this many empty regions. */
void tool_pairs(long pairs);
/* Returns once all of them have left the process. */
void tool_close(void);

#ifdef __cplusplus
}
#endif

/* As a region's body would, this keeps the compiler from merging its two ends. */
#define BODY() __asm__ volatile("" ::: "memory")
