/* liblaggard_state: writes and restores an application's checkpoints. Link with -llaggard_state.
 *
 * With MPI, every rank makes these calls, between MPI_Init and MPI_Finalize, and all get the same
 * result. Only laggard_state_protect and laggard_state_error are a rank's own. A status is 0, or
 * negative for an error, whose cause is printed on standard error.
 */
#ifndef LAGGARD_STATE_H
#define LAGGARD_STATE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Begins. The name is that of the checkpoints' directory, at each level. */
int laggard_state_open(const char *name);

/* Names an array to save and restore. It must last until the close, or until its name is given
 * again with another place or size. */
int laggard_state_protect(const char *name, void *data, size_t bytes);

/* Fills the arrays from the newest checkpoint that is whole, and returns its step. Returns -1 if none
 * was ever saved, and less for an error, after which the arrays may hold anything. */
int64_t laggard_state_restore(void);

/* Returns 1 if it is time to save, and otherwise 0. */
int laggard_state_is_due(void);

/* Saves the arrays as those of a step, from 0 up. They may be changed once it returns. */
int laggard_state_save(int64_t step);

/* Returns once the last checkpoint is at every level. The files stay. */
int laggard_state_close(void);

/* The cause of the last error, until the next one. */
const char *laggard_state_error(void);

#ifdef __cplusplus
}
#endif

#endif
