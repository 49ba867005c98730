/* Shared by the benchmark programs. Each prints a hash of its results on standard output, and the time of
 * its kernel on standard error.
 *
 * -DSTYLE picks how a kernel sees its arrays:
 *   FIXED  heap arrays of constant size, in a static function that main calls once
 *   VLA    variable-length array parameters, with sizes known only at run time
 *   FLAT   plain pointers and a[i * n + j], with sizes known only at run time
 * -DSMALL picks sizes for a quick check. -DSIDE=16 sets every size, and -DREPEAT=1000 times that many calls.
 * With -DTHIN=0, 1 or 2, every third size is 3 instead. -DOVERLAP puts all arrays in one place.
 * -DREAL=float changes the element type. */
#define _POSIX_C_SOURCE 200809L
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define FIXED 1
#define VLA 2
#define FLAT 3
#ifndef STYLE
#define STYLE VLA
#endif
#ifndef REAL
#define REAL double
#endif
typedef REAL real;

#if defined(THIN)
#define SIZE(large, small) (__COUNTER__ % 3 == THIN ? 3 : SIDE)
#elif defined(SIDE)
#define SIZE(large, small) (SIDE)
#elif defined(SMALL)
#define SIZE(large, small) (small)
#else
#define SIZE(large, small) (large)
#endif

/* A kernel's size parameter is named like its constant, in lower case. DIM(N, n) is the one to declare with. */
#if STYLE == FIXED
#define KERNEL static
#define DIM(constant, variable) constant
#define ARG(constant) (constant)
#else
#define KERNEL __attribute__((noinline))
#define DIM(constant, variable) variable
#define ARG(constant) (*(volatile int *)&(int){constant})
#endif

/* `columns` and `rows` are the lengths of the inner dimensions. */
#if STYLE == FLAT
#define MATRIX(name, columns) *name
#define CUBE(name, rows, columns) *name
#define AT(name, columns, i, j) name[(i) * (columns) + (j)]
#define AT3(name, rows, columns, i, j, k) name[((i) * (rows) + (j)) * (columns) + (k)]
#else
#define MATRIX(name, columns) name[][columns]
#define CUBE(name, rows, columns) name[][rows][columns]
#define AT(name, columns, i, j) name[i][j]
#define AT3(name, rows, columns, i, j, k) name[i][j][k]
#endif

static uint64_t random_state = 1, digest = 0xcbf29ce484222325u;
static struct timespec started;

static inline uint32_t random_bits(void) {
  random_state = random_state * 6364136223846793005u + 1442695040888963407u;
  return (uint32_t)(random_state >> 33);
}

static inline void *allocate(size_t bytes) {
  static void *memory;
#ifdef OVERLAP
  if (memory) return memory;
  bytes = (size_t)1 << 28;
#endif
  if (posix_memalign(&memory, 4096, bytes)) abort();
  return memory;
}

/* Values from 0.5 to 1.5. */
static inline void *reals(size_t count) {
  real *values = allocate(count * sizeof *values);
  for (size_t i = 0; i < count; i++) values[i] = (real)(0.5 + random_bits() % 65521 / 65521.0);
  return values;
}

static inline void *integers(size_t count, int below) {
  int *values = allocate(count * sizeof *values);
  for (size_t i = 0; i < count; i++) values[i] = (int)(random_bits() % (unsigned)below);
  return values;
}

/* A square matrix whose diagonal dominates, so that it factorises without pivoting. */
static inline void *dominant(size_t n) {
  real *values = reals(n * n);
  for (size_t i = 0; i < n; i++) values[i * n + i] += (real)(2 * n);
  return values;
}

static inline void start(void) { clock_gettime(CLOCK_MONOTONIC, &started); }

static inline void stop(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  fprintf(stderr, "time %.9f\n", (double)(now.tv_sec - started.tv_sec) + 1e-9 * (double)(now.tv_nsec - started.tv_nsec));
}

#ifdef REPEAT
#define TIMED(call) do { start(); for (int round = 0; round < REPEAT; round++) call; stop(); } while (0)
#else
#define TIMED(call) do { start(); call; stop(); } while (0)
#endif

static inline void hash_bytes(const void *data, size_t bytes) {
  for (size_t i = 0; i < bytes; i++) digest = (digest ^ ((const unsigned char *)data)[i]) * 0x100000001b3u;
}

/* A NaN's sign and payload are not promised, so all count as one value. */
static inline void hash(const void *values, size_t count) {
  for (const real *value = values; count--; value++) hash_bytes(*value == *value ? value : &(real){0}, sizeof *value);
}

static inline int finish(void) { return printf("hash %016llx\n", (unsigned long long)digest) < 0; }
