/* Runs a kernel at each size. Counters stay below 60 and subscripts within 4 of 0..120, so that every access is
 * inside its array. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
enum { LD = 131, CELLS = LD * LD, PAD = 5 * LD + 5, PAGE = 4096, ROOM = 36 * PAGE, ROUNDS = 12 };
static const int sizes[ROUNDS][3] = {{0, 5, 3}, {1, 1, 1}, {9, 8, 7}, {24, 25, 3}, {17, 49, 33}, {50, 16, 23},
                                     {5, 0, 9}, {33, 31, 18}, {32, 47, 15}, {48, 2, 4}, {9, 8, 7}, {24, 25, 3}};
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
static char *rooms[5];
static void map_rooms(void) {
  for (int k = 0; k < 5; k++) {
    rooms[k] = (char *)mmap(0, ROOM + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + PAGE;
    mprotect(rooms[k], ROOM, PROT_READ | PROT_WRITE);
  }
}
/* `edge` has exactly n elements, so a read or write beyond it faults. */
#define RUN(kernel, T) do { \
    void fill_##T(T *, int, uint64_t *); \
    uint64_t hash_##T(const T *, int, uint64_t), digest = 0, state = 1; \
    for (int round = 0; round < ROUNDS; round++) { \
      const int *size = sizes[round], counts[5] = {CELLS, CELLS, CELLS, 130, size[0]}; \
      T *at[5]; \
      for (int k = 0; k < 5; k++) { \
        at[k] = round % 2 ? (T *)rooms[k] : (T *)(rooms[k] + ROOM) - counts[k]; \
        fill_##T(at[k], counts[k], &state); \
      } \
      T *a = at[0] + PAD, *b = round == 10 ? a + 1 : at[1] + PAD, *c = round == 11 ? a : at[2] + PAD; \
      at[0][0] = kernel(size[0], size[1], size[2], LD, 1 + round % 3 % 2, (void *)a, (void *)b, (void *)c, at[3] + 5, at[4]); \
      for (int k = 0; k < 5; k++) digest = hash_##T(at[k], counts[k], digest); \
    } \
    printf(#kernel " %016llx\n", (unsigned long long)digest); \
  } while (0)
