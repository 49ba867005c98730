/* The limits of one core, per second: multiply-adds and divisions of doubles, and bytes read from memory. */
#include "harness.h"

typedef double Vector __attribute__((vector_size(64)));
enum { CHAINS = 12, ROUNDS = 10000000, BYTES = 512 << 20 };

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static volatile double one = 1, sink;

#define RATE(step) ({ \
    Vector x[CHAINS], factor = one + (Vector){0}; \
    for (int k = 0; k < CHAINS; k++) x[k] = factor * one; \
    double begun = now(); \
    for (int round = 0; round < ROUNDS; round++) _Pragma("unroll") for (int k = 0; k < CHAINS; k++) x[k] = step; \
    for (int k = 0; k < CHAINS; k++) for (int lane = 0; lane < 8; lane++) sink = x[k][lane]; \
    8.0 * CHAINS * ROUNDS / (now() - begun); \
  })

/* Reads eight streams at once, which is faster than one. */
static double bandwidth(const Vector *data) {
  Vector sums[8] = {0};
  size_t length = BYTES / sizeof *data / 8 - 5;
  double begun = now();
  for (size_t i = 0; i < length; i++)
    for (int k = 0; k < 8; k++) sums[k] += data[k * length + i];
  for (int k = 0; k < 8; k++) for (int lane = 0; lane < 8; lane++) sink = sums[k][lane];
  return BYTES / (now() - begun);
}

__attribute__((min_vector_width(512))) int main(void) {
  const Vector *data = reals(BYTES / sizeof(real));
  printf("%g %g %g\n", RATE(x[k] * factor + factor), RATE(x[k] / factor), fmax(bandwidth(data), bandwidth(data)));
}
