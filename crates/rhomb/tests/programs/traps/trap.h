/* What every trap program needs: opaque values, seeded random numbers and a hash of the results. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KERNEL __attribute__((noinline))
static long long hide(long long v) { volatile long long x = v; return x; }
static uint64_t seed = 12345, digest = 0xcbf29ce484222325u;
static uint32_t rnd(void) { return (uint32_t)((seed = seed * 6364136223846793005u + 1442695040888963407u) >> 33); }
static void hash(const void *p, size_t n) {
  for (size_t i = 0; i < n; i++) digest = (digest ^ ((const unsigned char *)p)[i]) * 0x100000001b3u;
}
static int finish(void) { return printf("hash %016llx\n", (unsigned long long)digest) < 0; }
