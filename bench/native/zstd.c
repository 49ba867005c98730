/* Compresses the file that its argument names at five levels, checks that it comes back, and prints a hash of
 * what was made. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "zstd.h"

enum { MOST = 8 << 20 };

int main(int argc, char **argv) {
  FILE *file = argc > 1 ? fopen(argv[1], "rb") : 0;
  size_t room = ZSTD_compressBound(MOST);
  unsigned char *plain = malloc(MOST), *packed = malloc(room), *back = malloc(MOST);
  if (!file || !plain || !packed || !back) return 1;
  size_t whole = fread(plain, 1, MOST, file);
  static const struct { int level, share, rounds; } runs[] = {{1, 1, 6}, {3, 1, 5}, {7, 1, 2}, {12, 2, 1}, {19, 12, 1}};
  for (int k = 0; k < 5; k++) {
    size_t size = whole / runs[k].share, made = 0;
    for (int round = 0; round < runs[k].rounds; round++) {
      made = ZSTD_compress(packed, room, plain, size, runs[k].level);
      for (int again = 0; again < 3; again++)
        if (ZSTD_isError(made) || ZSTD_decompress(back, MOST, packed, made) != size || memcmp(plain, back, size)) return 1;
    }
    uint64_t digest = 0xcbf29ce484222325u;
    for (size_t i = 0; i < made; i++) digest = (digest ^ packed[i]) * 0x100000001b3u;
    printf("level %d: %zu bytes, hash %016llx\n", runs[k].level, made, (unsigned long long)digest);
  }
  return 0;
}
