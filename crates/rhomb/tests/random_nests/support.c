/* Filling and hashing arrays is most of the work, so it is built once, with optimisation. All NaNs count as one. */
#include <stdint.h>
#define FILL(T, name) void fill_##name(T *at, int count, uint64_t *seed) { \
    uint64_t state = *seed; \
    for (int c = 0; c < count; c++) at[c] = (T)((state = state * 6364136223846793005u + 1) >> 56) / (T)((T)0.5 ? 193 : 1); \
    *seed = state; \
  } \
  uint64_t hash_##name(const T *at, int count, uint64_t digest) { \
    for (int c = 0; c < count; c++) { \
      uint64_t bits = 0; \
      if (at[c] == at[c]) __builtin_memcpy(&bits, &at[c], sizeof(T)); \
      digest = (digest ^ bits ^ digest >> 29) * 0x100000001b3u; \
    } \
    return digest; \
  }
FILL(double, double) FILL(float, float) FILL(unsigned, unsigned) FILL(uint8_t, uint8_t) FILL(uint16_t, uint16_t) FILL(uint64_t, uint64_t)
