/* Anomaly mode: stop at the first NaN or infinity, and say where it came from. */
#ifndef REEL_ANOMALY_H
#define REEL_ANOMALY_H

#include <reel/api.h>

REEL_BEGIN_DECLS

/* Turns the mode on or off until the current scope closes. With REEL_ANOMALY=1 in the environment,
 * each thread starts with it on.
 *
 * The result of every op and gradient rule is then checked, and the first bad one is a
 * REEL_ERROR_NUMERIC that names the op, the module, the phase and the element. An infinity that is
 * only passed along, as a mask's is, does not count; nor does an f16 gradient that overflows under
 * a loss scale above 1. No bit of the run changes, but each op waits for its result. */
REEL_API void reel_detect_anomalies(bool enabled);

REEL_END_DECLS
#endif
