#pragma once

#include <stdint.h>
#include <time.h>

/* Both clocks go on while the sandbox is frozen or saved. */
static inline int64_t ms_on(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static inline int64_t now_ms(void) { return ms_on(CLOCK_MONOTONIC); }

/* Of two timeouts for poll, where -1 is none. */
static inline int sooner(int one, int other) { return one < 0 || (other >= 0 && other < one) ? other : one; }
